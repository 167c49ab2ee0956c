//! Reads one input into `pages`, `edges`, `problems` and any extras, and commits it.

mod writers;

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{filter_record_batch, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::physical_expr::PhysicalExpr;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::archive::ProblemKind;
use crate::dataset::{InputRecord, PackWriter, Reading, Snapshot};
use crate::operators::batches::compact;
use crate::progress::Share;
use crate::session::Engine;
use crate::storage::{Location, Object, OpenInput};
use crate::tables::edges::Links;
use crate::tables::payloads::page_content;
use crate::tables::{self, ArchiveTable, Gate, ScanRequest, TextUse, Wanted};
use crate::{Error, Result};
use writers::Writers;

#[derive(Clone, Serialize, Deserialize)]
pub struct IngestJob {
    pub root: String,
    /// The epoch of the writer that the input's commit record belongs to.
    pub epoch: u64,
    /// All that is known before reading, with the files that it keeps from an earlier reading.
    pub record: InputRecord,
    /// Those that are to be written.
    pub tables: Vec<ArchiveTable>,
    /// Only in the process that made the job.
    #[serde(skip)]
    pub opened: Option<(OpenInput, Arc<Share>)>,
}

impl IngestJob {
    pub fn location(&self) -> Option<&Location> {
        self.opened.as_ref().map(|(input, _)| &input.location)
    }

    pub async fn perform(self, engine: &Engine) -> Result<Outcome> {
        let place = self.record.latest_place().to_owned();
        match self.ingest(engine).await {
            Err(error) if error.location() == Some(&place) => Ok(Outcome::Unreadable {
                cause: error.cause(),
                is_unknown_format: matches!(error, Error::UnknownFormat { .. }),
            }),
            outcome => outcome.map(Outcome::Read),
        }
    }

    async fn ingest(self, engine: &Engine) -> Result<InputRecord> {
        let Self {
            root,
            epoch,
            mut record,
            tables,
            opened,
        } = self;
        let storage = &engine.services.storage;
        let (input, share) = match opened {
            Some(opened) => opened,
            None => (
                storage
                    .open(&Location::parse(record.latest_place())?)
                    .await?,
                engine.services.progress.share(record.size),
            ),
        };
        let location = input.location.clone();
        if input.fingerprint != record.fingerprint {
            return Err(Error::invalid(
                location,
                "is another file on the executor, or has just changed",
            ));
        }
        let root = Snapshot::root_at(storage, &root)?;
        Ingester::new(engine, &record.reading, &tables)?
            .write_rows(&root, input, &mut record, &share)
            .await?;
        record.commit(&root, epoch, &location).await?;
        Ok(record)
    }
}

pub struct Ingester<'a> {
    engine: &'a Engine,
    tables: &'a [ArchiveTable],
    request: Arc<ScanRequest>,
    filter: Option<Arc<dyn PhysicalExpr>>,
}

impl<'a> Ingester<'a> {
    /// Fails if the settings make no sense.
    pub fn new(engine: &'a Engine, reading: &Reading, tables: &'a [ArchiveTable]) -> Result<Self> {
        let filter = reading
            .filter
            .as_deref()
            .map(|condition| compile(engine, condition))
            .transpose()?;
        let gate = Gate::new(ArchiveTable::Edges, filter.as_slice())?;
        let request = Arc::new(ScanRequest {
            wanted: match &reading.project {
                None => Wanted::Links,
                project => Wanted::PageViews {
                    project: project.clone(),
                },
            },
            text: tables
                .contains(&ArchiveTable::PageWords)
                .then_some(TextUse::Words),
            payloads: tables.contains(&ArchiveTable::Content),
            gate,
            scope: reading.links,
            limits: reading.limits,
        });
        Ok(Self {
            engine,
            tables,
            request,
            filter,
        })
    }

    async fn write_rows(
        &self,
        root: &Object,
        input: OpenInput,
        record: &mut InputRecord,
        share: &Share,
    ) -> Result<()> {
        let mut stretches =
            tables::scan(input, record.crawl.clone(), Arc::clone(&self.request)).await?;
        let mut writers = Writers::new(root, record, self.tables, self.engine.threads);
        let (mut has_revisits, mut record_count) = (false, 0);
        let mut packs = PackWriter::new(root);
        while let Some(rows) = stretches.try_next().await? {
            has_revisits |= rows.pages["is_revisit"].as_boolean().true_count() > 0;
            let (mut pages, mut words, mut payloads) = (rows.pages, rows.words.rows, rows.payloads);
            let is_kept = self.write_edges(&pages, rows.links, &mut writers).await?;
            payloads.retain(|payload| {
                is_kept
                    .as_ref()
                    .is_none_or(|kept| kept.value(payload.page_row))
            });
            writers
                .write(ArchiveTable::PageContent, page_content(&pages, &payloads))
                .await?;
            for payload in payloads {
                packs.add(payload.frame).await?;
            }
            if let Some(is_kept) = is_kept {
                words = compact(&filter_record_batch(
                    &words,
                    take(&is_kept, &rows.words.page_rows, None)?.as_boolean(),
                )?);
                pages = filter_record_batch(&pages, &is_kept)?;
            }
            writers.write(ArchiveTable::Pages, pages).await?;
            writers.write(ArchiveTable::PageWords, words).await?;
            writers
                .write(ArchiveTable::Problems, self.new_among(rows.problems)?)
                .await?;
            for views in rows.views {
                writers.write(ArchiveTable::Pageviews, views).await?;
            }
            if let Some(periods) = rows.periods {
                writers.write(ArchiveTable::ViewPeriods, periods).await?;
            }
            record_count += rows.record_count;
            share.reach(rows.bytes_done);
        }
        let files = writers.finish().await?;
        record.has_revisits |= has_revisits;
        record.records += record_count;
        record.files.extend(files);
        record.files.extend(packs.finish().await?);
        Ok(())
    }

    /// An input that is read only for an extra has had all other problems listed before.
    fn new_among(&self, problems: RecordBatch) -> Result<RecordBatch> {
        if self.tables.contains(&ArchiveTable::Pages)
            || self.tables.contains(&ArchiveTable::Pageviews)
        {
            return Ok(problems);
        }
        let is_new = |kind| kind == ProblemKind::PayloadLimit.as_str();
        Ok(filter_record_batch(
            &problems,
            &BooleanArray::from_unary(problems["kind"].as_string_view(), is_new),
        )?)
    }

    /// Under a filter, gives which pages are to be kept.
    async fn write_edges(
        &self,
        pages: &RecordBatch,
        links: Links,
        writers: &mut Writers<'_>,
    ) -> Result<Option<BooleanArray>> {
        // A revisit's links are those of another capture, so they cannot be tested yet.
        let mut is_kept: Vec<bool> = pages["is_revisit"].as_boolean().values().iter().collect();
        for piece in links.into_pieces() {
            let mut edges = piece.edges();
            if let Some(filter) = &self.filter {
                let verdicts = filter.evaluate(&edges)?.into_array(edges.num_rows())?;
                for (verdict, &page) in verdicts.as_boolean().iter().zip(piece.source_rows.values())
                {
                    // The sources of an edge list are no pages.
                    if let Some(is_kept) = is_kept.get_mut(page as usize) {
                        *is_kept |= verdict == Some(true);
                    }
                }
                edges = compact(&filter_record_batch(&edges, verdicts.as_boolean())?);
            }
            writers.write(ArchiveTable::Edges, edges).await?;
        }
        Ok(self.filter.is_some().then(|| is_kept.into()))
    }
}

fn compile(engine: &Engine, condition: &str) -> Result<Arc<dyn PhysicalExpr>> {
    let (context, schema) = (engine.new_context(), ArchiveTable::Edges.schema());
    let columns = DFSchema::try_from(Arc::clone(&schema))?;
    let compiled = context
        .parse_sql_expr(condition, &columns)
        .and_then(|parsed| context.create_physical_expr(parsed, &columns));
    let filter =
        compiled.map_err(|error| Error::Usage(format!("--where: {}", Error::from(error))))?;
    if filter.data_type(&schema)? != DataType::Boolean {
        return Err(Error::Usage(
            "--where takes a condition, such as \"target_domain = 'example.org'\"".into(),
        ));
    }
    Ok(filter)
}
