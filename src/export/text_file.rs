//! One file of text, compressed as its name says. It appears only when it is finished.

use std::collections::VecDeque;
use std::io;

use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::buffered::BufWriter;

use super::compression::Compression;
use crate::storage::Object;
use crate::{Error, Result, task};

const BLOCK_BYTES: usize = 1 << 20;

pub struct TextFile {
    object: Object,
    upload: BufWriter,
    compression: Option<Compression>,
    block: Vec<u8>,
    compressing: VecDeque<BoxFuture<'static, io::Result<Vec<u8>>>>,
    threads: usize,
    text_bytes: u64,
}

impl TextFile {
    pub fn new(object: Object, compression: Option<Compression>, threads: usize) -> Self {
        Self {
            upload: object.writer(),
            object,
            compression,
            block: Vec::new(),
            compressing: VecDeque::new(),
            threads,
            text_bytes: 0,
        }
    }

    /// How much was written, before compression.
    pub fn text_bytes(&self) -> u64 {
        self.text_bytes
    }

    pub async fn write(&mut self, mut text: &[u8]) -> Result<()> {
        self.text_bytes += text.len() as u64;
        while let Some((fitting, rest)) = text.split_at_checked(BLOCK_BYTES - self.block.len()) {
            self.block.extend_from_slice(fitting);
            let block = std::mem::take(&mut self.block);
            self.send_block(block, self.threads).await?;
            self.block.reserve_exact(BLOCK_BYTES);
            text = rest;
        }
        self.block.extend_from_slice(text);
        Ok(())
    }

    /// Compresses `bytes` on their own, whatever their size.
    pub async fn write_member(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.text_bytes += bytes.len() as u64;
        self.send_block(bytes, self.threads).await
    }

    /// Puts the file in place of any that has its name, and gives that name.
    pub async fn finish(mut self) -> Result<String> {
        let sent = match std::mem::take(&mut self.block) {
            // A file of no bytes is not valid gzip, so that gets its empty block.
            block if block.is_empty() && self.text_bytes > 0 => self.send_compressed(0).await,
            block => self.send_block(block, 0).await,
        };
        if let Err(error) = sent {
            self.abandon().await;
            return Err(error);
        }
        self.object.complete(&mut self.upload).await?;
        Ok(self.object.location.to_string())
    }

    /// Removes what was sent. S3 would keep it, unseen, and charge for it.
    pub async fn abandon(mut self) {
        // The failure that led here is the one to report.
        _ = self.upload.abort().await;
    }

    /// Returns once at most `leave` blocks are still being compressed.
    async fn send_block(&mut self, block: Vec<u8>, leave: usize) -> Result<()> {
        let Some(compression) = self.compression else {
            return self.put(block).await;
        };
        let compress = task::spawn(async move { compression.compress(&block) });
        self.compressing.push_back(compress.boxed());
        self.send_compressed(leave).await
    }

    async fn send_compressed(&mut self, leave: usize) -> Result<()> {
        while self.compressing.len() > leave {
            let compressed = self.compressing.pop_front().expect("not empty").await;
            self.put(compressed.map_err(Error::Output)?).await?;
        }
        Ok(())
    }

    async fn put(&mut self, mut bytes: Vec<u8>) -> Result<()> {
        // The upload counts lengths, and holds the spare capacity too.
        bytes.shrink_to_fit();
        let sent = self.upload.put(bytes.into()).await;
        sent.map_err(|error| self.object.describe(error))
    }
}
