//! Plans as bytes. Fragments and archive scans are a line of JSON and then DataFusion's own form.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::internal_err;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_expr::conjunction_opt;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::from_proto::{
    parse_physical_expr, parse_protobuf_file_scan_config,
};
use datafusion_proto::physical_plan::to_proto::{
    serialize_file_scan_config, serialize_physical_expr,
};
use datafusion_proto::physical_plan::{
    AsExecutionPlan, PhysicalExtensionCodec, PhysicalPlanDecodeContext,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{ParquetScanExecNode, PhysicalPlanNode};
use serde::{Deserialize, Serialize};

use super::Plan;
use super::cut::file_scan;
use super::fragment::{Fragment, Terms};
use super::ranges::range_token;
use crate::Limits;
use crate::capture::links::LinkScope;
use crate::session::Engine;
use crate::tables::{ArchiveSource, ArchiveTable, ScanServices};

#[derive(Serialize, Deserialize)]
enum Header<T> {
    Fragment(T),
    Archives(ArchiveTable, Limits, LinkScope),
    Ballista,
}

#[derive(Debug)]
pub struct Codec {
    services: ScanServices,
    /// Has the functions that every process of a cluster knows.
    pub state: SessionState,
    ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    pub fn new(engine: &Engine) -> Arc<Self> {
        let context = engine.new_context();
        context.register_udf(range_token());
        Arc::new(Self {
            services: engine.services.clone(),
            state: context.state(),
            ballista: Default::default(),
        })
    }

    pub fn encode(&self, plan: Plan) -> Result<bytes::Bytes> {
        physical_plan_to_bytes_with_extension_codec(plan, self)
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Plan> {
        physical_plan_from_bytes_with_extension_codec(bytes, &self.state.task_ctx(), self)
    }

    /// The message for a Parquet scan has room for all that ours needs: files, projection and filter.
    fn encode_archives(
        &self,
        scan: &FileScanConfig,
        source: &ArchiveSource,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<PhysicalPlanNode> {
        let filter = conjunction_opt(source.filters.iter().cloned());
        let message = ParquetScanExecNode {
            base_conf: Some(serialize_file_scan_config(scan, self, converter)?),
            predicate: filter
                .map(|filter| serialize_physical_expr(&filter, self))
                .transpose()?,
            ..Default::default()
        };
        Ok(PhysicalPlanNode {
            physical_plan_type: Some(PhysicalPlanType::ParquetScan(message)),
        })
    }

    fn decode_archives(
        &self,
        bytes: &[u8],
        mut source: ArchiveSource,
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let Some(PhysicalPlanType::ParquetScan(ParquetScanExecNode {
            base_conf: Some(files),
            predicate,
            ..
        })) = PhysicalPlanNode::try_decode(bytes)?.physical_plan_type
        else {
            return internal_err!("a scan of archives without files");
        };
        if let Some(filter) = predicate {
            source.filters.push(parse_physical_expr(
                &filter,
                context,
                &source.table.schema(),
                self,
            )?);
        }
        let context = PhysicalPlanDecodeContext::new(context, self);
        let scan = parse_protobuf_file_scan_config(&files, &context, converter, Arc::new(source))?;
        Ok(DataSourceExec::from_data_source(scan))
    }
}

pub fn json_error(error: serde_json::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let mut begin = |header: Header<&Terms>| {
            serde_json::to_writer(&mut *bytes, &header)
                .map(|()| bytes.push(b'\n'))
                .map_err(json_error)
        };
        if let Some(fragment) = node.downcast_ref::<Fragment>() {
            begin(Header::Fragment(&fragment.terms))?;
            bytes.extend_from_slice(&self.encode(Arc::clone(&fragment.body))?);
            Ok(())
        } else if let Some(scan) = file_scan(&node)
            && let Some(source) = scan.file_source().downcast_ref::<ArchiveSource>()
        {
            begin(Header::Archives(
                source.table,
                source.services.limits,
                source.services.scope,
            ))?;
            self.encode_archives(scan, source, converter)?
                .try_encode(bytes)
        } else {
            begin(Header::Ballista)?;
            self.ballista
                .try_encode(Arc::clone(&node), bytes, converter)
        }
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let (header, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(0, |end| end + 1));
        match serde_json::from_slice::<Header<Terms>>(header).map_err(json_error)? {
            Header::Fragment(terms) => {
                let body = physical_plan_from_bytes_with_extension_codec(rest, context, self)?;
                Ok(Fragment::plan(Arc::new(terms), body, inputs.to_vec()))
            }
            Header::Archives(table, limits, scope) => {
                let services = ScanServices {
                    limits,
                    scope,
                    ..self.services.clone()
                };
                self.decode_archives(
                    rest,
                    ArchiveSource::new(table, services),
                    context,
                    converter,
                )
            }
            Header::Ballista => self.ballista.try_decode(rest, inputs, context, converter),
        }
    }
}
