//! Reads records again from the archives that a dataset was built from, wherever those are now.

use crate::archive::{OwnedRecord, Position};
use crate::dataset::Snapshot;
use crate::session::Engine;
use crate::storage::{Access, Input, Location};
use crate::tables::{Picker, RecordPlace};
use crate::{Error, Limits, Result, task};

/// One archive, known to be the very file that was read.
pub struct Original {
    pub location: Location,
    pub limits: Limits,
    /// Away while a blocking thread has it.
    picker: Option<Picker>,
}

impl Original {
    pub async fn open(
        engine: &Engine,
        snapshot: &Snapshot,
        place: &RecordPlace,
        access: Access,
    ) -> Result<Self> {
        let mut limits = snapshot.settings().reading.limits;
        // One record is held at a time, in up to four forms.
        limits.max_html_bytes = limits.max_html_bytes.max(engine.pool_bytes() / 4);
        // A record within a compressed member takes reading all that precedes it there.
        let access = if place.position.inner_offset > Some(0) {
            Access::Whole
        } else {
            access
        };
        let open = async |name: &str| {
            let input = match engine
                .services
                .storage
                .open_for(&Input::at(Location::parse(name)?), access)
                .await
            {
                Ok(input) if input.fingerprint == place.input => input,
                Ok(_) | Err(Error::NotFound { .. }) => return Ok(None),
                Err(error) => return Err(error),
            };
            let source = input.source;
            let picker = task::spawn_blocking(move || Picker::open(source, limits)).await;
            let picker = picker.map_err(|error| Error::invalid(name, error))?;
            Ok(Some(Self {
                location: input.location,
                limits,
                picker: Some(picker),
            }))
        };
        let mut outcome = match open(&place.filename).await {
            Ok(Some(found)) => return Ok(found),
            outcome => outcome.map(drop),
        };
        let input = snapshot.checkpoint().await?.inputs.get(&place.input);
        let places = input.iter().flat_map(|input| input.places.iter().rev());
        for other in places.filter(|other| other.name != place.filename) {
            match open(&other.name).await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome?;
        let advice = match input.is_some_and(|input| input.is_subset) {
            true => "put it back, or make this subset again",
            false => {
                "say where it is with: warcgraph build NEW_PLACE -o DATASET (and --forget OLD_PLACE, if it has a new name)"
            }
        };
        Err(Error::NotFound {
            location: place.filename.clone(),
            cause: format!("this archive has moved or changed; {advice}"),
        })
    }

    /// Cheapest in file order.
    pub async fn record(&mut self, position: &Position) -> Result<OwnedRecord> {
        let (mut picker, wanted) = (
            self.picker.take().expect("no read was cancelled"),
            position.clone(),
        );
        let (found, picker) = task::spawn_blocking(move || (picker.pick(wanted), picker)).await;
        self.picker = Some(picker);
        found
            .map_err(|error| Error::io(&self.location, error))?
            .ok_or_else(|| {
                Error::invalid(
                    &self.location,
                    format!(
                        "the record at offset {} has been damaged since it was read",
                        position.offset
                    ),
                )
            })
    }

    pub fn too_large(&self, url: &str) -> Error {
        let cause = format!(
            "the capture of {url} exceeds {} bytes; raise --memory",
            self.limits.max_html_bytes
        );
        Error::invalid(&self.location, cause)
    }
}
