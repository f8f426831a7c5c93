//! Reading files.

mod locations;
mod open_file;
mod reader;

pub use open_file::ReadCounts;
pub use reader::FileReader;
