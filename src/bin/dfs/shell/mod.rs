//! The `hdfs dfs` commands, one to a file, and the reading of the paths that they are given.

pub mod append;
pub mod cat;
pub mod concat;
pub mod cp;
pub mod du;
pub mod expunge;
pub mod format;
pub mod fsck;
pub mod get;
pub mod ls;
pub mod mkdir;
pub mod mv;
pub mod put;
pub mod rm;
pub mod rmdir;
pub mod setrep;
pub mod stat;
pub mod truncate;

mod destination;
mod item;
mod walk;
pub mod wording;

pub use destination::{Destination, Route};
pub use item::{Item, Place, Shell};
pub use walk::Walk;
