//! The modules of warcgraph that parse untrusted bytes, without the rest of the crate.

#[path = "../../src/archive/mod.rs"]
pub mod archive;
#[path = "../../src/capture/mod.rs"]
pub mod capture;
#[path = "../../src/html/mod.rs"]
pub mod html;
#[path = "../../src/http/mod.rs"]
pub mod http;
#[path = "../../src/lanes.rs"]
pub mod lanes;
#[path = "../../src/limits.rs"]
pub mod limits;
#[path = "../../src/magic.rs"]
pub mod magic;
#[path = "../../src/urls/mod.rs"]
pub mod urls;
