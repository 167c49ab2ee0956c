//! What a build does about page views besides reading them: the project, and the redirects.

use super::redirects;
use crate::dataset::{Checkpoint, REDIRECT_TITLES, Transaction, Unfolded};
use crate::session::Engine;
use crate::tables::ArchiveTable;
use crate::{Error, Result, wiki};

const DEFAULT_PROJECT: &str = "en";

/// How page views are read. What is left out stays as the dataset remembers it.
#[derive(Clone, Debug, Default)]
pub struct PageViews {
    /// A wiki's code in the logs; at first `en`.
    pub project: Option<String>,
    /// Tables of `redirect_title` and `true_title`, or Wikimedia's dumps of `page` and `redirect`.
    pub redirects: Vec<String>,
}

/// The dataset's project from now on.
pub fn project(
    request: Option<&PageViews>,
    remembered: Option<String>,
    unfolded: &Unfolded,
) -> Result<Option<String>> {
    let typed = |text: &String| {
        wiki::projects::typed(text).ok_or_else(|| {
            Error::Usage(format!(
                "'{text}' is no project; give a code such as en or de.d"
            ))
        })
    };
    let asked = request
        .and_then(|views| views.project.as_ref())
        .map(typed)
        .transpose()?;
    // Logs that a killed command has read belong to the dataset as well.
    let begun = unfolded
        .commits
        .iter()
        .rev()
        .find_map(|record| record.reading.project.clone());
    Ok(asked
        .or(remembered)
        .or(begun)
        .or(request.map(|_| DEFAULT_PROJECT.into())))
}

/// Once all inputs are read, and before anything is derived from them.
pub async fn apply(
    engine: &Engine,
    transaction: &mut Transaction<'_>,
    checkpoint: &Checkpoint,
    request: Option<&PageViews>,
    failures: &mut Vec<Error>,
) -> Result<()> {
    let Some(project) = transaction.draft().settings().project.clone() else {
        return Ok(());
    };
    let logs = || {
        checkpoint
            .inputs
            .values()
            .filter(|input| input.reading.project.is_some())
    };
    if let Some(other) = logs().find(|input| input.reading.project.as_ref() != Some(&project)) {
        let cause = format!(
            "cannot be read again for the project {project}; put it back, take it out with build --forget, or use another dataset"
        );
        return Err(Error::invalid(other.latest_place(), cause));
    }
    let dataset = transaction.draft().root().location.clone();
    if request.is_some()
        && logs().any(|input| input.records > 0)
        && checkpoint.rows(ArchiveTable::Pageviews) == 0
    {
        return Err(Error::invalid(
            dataset,
            format!(
                "no input has an article of the project {project}; the inputs are kept, so run this again with --project and a code as the logs have it"
            ),
        ));
    }
    if let Some(views) = request.filter(|views| !views.redirects.is_empty()) {
        return redirects::import(engine, transaction, &views.redirects, &project).await;
    }
    if transaction.committed().stored(REDIRECT_TITLES).is_none() {
        return Ok(());
    }
    if transaction.committed().settings().project != Some(project) {
        engine
            .services
            .progress
            .notice("the redirects were those of the earlier project, and are dropped");
        transaction.drop_table(REDIRECT_TITLES);
    } else if transaction.draft().stored(REDIRECT_TITLES).is_none() {
        failures.push(Error::invalid(
            dataset,
            "has lost its redirects, so trends are now without them",
        ));
    }
    Ok(())
}
