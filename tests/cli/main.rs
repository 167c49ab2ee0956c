//! Tests of the real binary, and of SQL through the library. One binary, since linking is slow.

mod backlinks;
mod build;
mod cluster;
mod content;
mod cookbook;
mod export;
mod faults;
mod hops;
mod identity;
mod increments;
mod kills;
mod lists;
mod models;
mod ranks;
mod redirects;
mod refusals;
mod remote;
mod repl;
mod revisits;
mod run;
mod sql;
mod status;
mod subset;
mod support;
mod trends;
mod words;
