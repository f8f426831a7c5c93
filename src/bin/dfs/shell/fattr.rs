//! `dfs getfattr` and `dfs setfattr`.

use bytes::Bytes;
use dfs_client::{ErrorKind, Result, Xattr, XattrEncoding, XattrRule};

use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;

/// Print extended attributes
#[derive(clap::Args)]
pub struct Get {
    /// Also of everything beneath
    #[arg(short = 'R')]
    recursive: bool,
    /// This one, such as user.origin
    #[arg(short, required_unless_present = "dump")]
    name: Option<String>,
    /// All of them
    #[arg(short)]
    dump: bool,
    /// How to print values: text, hex or base64
    #[arg(short, default_value = "text")]
    encoding: XattrEncoding,
    path: String,
}

/// Set or remove an extended attribute
#[derive(clap::Args)]
pub struct Set {
    /// Set this one, such as user.origin
    #[arg(short, required_unless_present = "removed")]
    name: Option<String>,
    /// Text, which may be in double quotes; or 0x and hex digits; or 0s and base64
    #[arg(short, allow_hyphen_values = true, value_parser = XattrEncoding::decode)]
    value: Option<Bytes>,
    /// Remove this one
    #[arg(short = 'x', value_name = "NAME", conflicts_with_all = ["name", "value"])]
    removed: Option<String>,
    path: String,
}

impl Get {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let name = self.name.as_deref().filter(|_| !self.dump);
        let print = async |item: &Item| {
            console.line(format_args!("# file: {item}"));
            let found = shell.client.get_xattrs(item.path(), name.as_slice()).await.about(item)?;
            for Xattr { name, value } in found {
                console.line(match self.encoding {
                    _ if value.is_empty() => name,
                    encoding => format!("{name}={}", encoding.encode(&value)),
                });
            }
            Ok(())
        };
        shell.each_beneath(std::slice::from_ref(&self.path), self.recursive, print).await
    }
}

impl Set {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let (name, value) = (self.name.unwrap_or_default(), self.value.unwrap_or_default());
        let change = async |item: &Item| {
            let (path, rule) = (item.path(), XattrRule::CreateOrReplace);
            let changed = match &self.removed {
                Some(name) => shell.client.remove_xattr(path, name).await,
                None => shell.client.set_xattr(path, &name, value.clone(), rule).await,
            };
            if changed.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidInput) {
                console.blame_usage();
            }
            changed.about(item)
        };
        shell.each(&[self.path], change).await
    }
}
