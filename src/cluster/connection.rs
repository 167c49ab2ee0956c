//! Calls the routes of a scheduler, and checks that it is of this warcgraph version.

use std::future::poll_fn;
use std::sync::OnceLock;

use bytes::Bytes;
use http::header::SERVER;
use http_body_util::{BodyExt, Full};
use serde::de::DeserializeOwned;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::transport::Channel;

use super::address::Address;
use super::version::check_version;
use crate::{Error, Result};

pub struct SchedulerConnection {
    pub address: Address,
    /// How error messages name this process.
    role: &'static str,
    /// Created on first use, since that needs a runtime.
    channel: OnceLock<Channel>,
}

impl SchedulerConnection {
    pub fn new(address: Address, role: &'static str) -> Self {
        Self {
            address,
            role,
            channel: OnceLock::new(),
        }
    }

    /// Returns the first line of the response, parsed, and the body that keeps the response open.
    pub async fn call_route<T: DeserializeOwned>(
        &self,
        route: &str,
        content: Bytes,
    ) -> Result<(T, Body)> {
        let mut channel = self
            .channel
            .get_or_init(|| self.address.endpoint().connect_lazy())
            .clone();
        let request = http::Request::post(route)
            .body(Body::new(Full::new(content)))
            .expect("a valid route");
        let to_error = |error: tonic::transport::Error| self.address.unreachable(&error);
        poll_fn(|context| channel.poll_ready(context))
            .await
            .map_err(to_error)?;
        let response = channel.call(request).await.map_err(to_error)?;
        check_version(self.role, "the scheduler", response.headers().get(SERVER))
            .map_err(|message| Error::invalid(&self.address, message))?;

        let mut body = response.into_body();
        let mut line = Vec::new();
        while line.last() != Some(&b'\n')
            && let Some(frame) = body.frame().await
        {
            let frame = frame.map_err(|error| self.address.unreachable(&error))?;
            line.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        let value = serde_json::from_slice(&line).map_err(|error| {
            Error::invalid(
                &self.address,
                format!("invalid response to {route}: {error}"),
            )
        })?;
        Ok((value, body))
    }
}
