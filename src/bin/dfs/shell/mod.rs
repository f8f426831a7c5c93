//! The `hdfs dfs` commands, one to a file, and the reading of the paths that they are given.

pub mod append;
pub mod cat;
pub mod checksum;
pub mod chmod;
pub mod chown;
pub mod concat;
pub mod count;
pub mod cp;
pub mod df;
pub mod du;
pub mod expunge;
pub mod fattr;
pub mod find;
pub mod format;
pub mod fsck;
pub mod get;
pub mod getmerge;
pub mod head;
pub mod ls;
pub mod mkdir;
pub mod mv;
pub mod put;
pub mod rm;
pub mod rmdir;
pub mod setrep;
pub mod stat;
pub mod test;
pub mod text;
pub mod touch;
pub mod truncate;
pub mod url;

mod destination;
mod fsck_files;
mod item;
mod walk;
pub mod wording;

pub use destination::{Destination, Route};
pub use item::{Item, Place, Shell};
pub use walk::Walk;
