//! What the models of page views need beyond SQL.

pub mod changes;
pub mod day_sums;
pub mod redirects;
pub mod series;
