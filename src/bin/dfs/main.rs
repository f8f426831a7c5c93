//! The `dfs` program: the list of its commands, and the running of one.

mod admin;
mod cluster;
mod console;
mod generic;
mod interrupt;
mod roles;
mod shell;
mod spelling;
mod transfer;
mod usage;
mod values;

use clap::{CommandFactory, FromArgMatches};
use dfs_proto::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use console::{BAD_USAGE, Console};
use generic::Generic;

/// More would only slow the start of a shell command.
const MAX_SHELL_THREADS: usize = 8;

/// A distributed file system. `dfs cluster start` makes one on this machine.
#[derive(clap::Parser)]
#[command(name = "dfs", version)]
struct Program {
    #[command(flatten)]
    generic: Generic,
    #[command(subcommand)]
    command: Command,
}

/// A command is a module with an `Args` that has a `run`, and its line below.
macro_rules! commands {
    ($($name:ident($args:ty),)*) => {
        #[derive(clap::Subcommand)]
        #[command(rename_all = "camelCase")]
        enum Command {
            $($name($args),)*
        }

        impl Command {
            async fn run(self, console: &Console) -> Result<()> {
                match self {
                    $(Self::$name(args) => Box::pin(args.run(console)).await,)*
                }
            }
        }
    };
}

commands! {
    Cluster(cluster::Args),
    Put(shell::put::Args),
    Get(shell::get::Args),
    MoveFromLocal(shell::put::Move),
    Getmerge(shell::getmerge::Args),
    Cat(shell::cat::Args),
    Text(shell::text::Args),
    Head(shell::head::Head),
    Tail(shell::head::Tail),
    Ls(shell::ls::Args),
    Find(shell::find::Args),
    Test(shell::test::Args),
    Mkdir(shell::mkdir::Args),
    Touch(shell::touch::Touch),
    Touchz(shell::touch::Touchz),
    Mv(shell::mv::Args),
    Cp(shell::cp::Args),
    Rm(shell::rm::Args),
    Rmdir(shell::rmdir::Args),
    Expunge(shell::expunge::Args),
    Du(shell::du::Args),
    Count(shell::count::Args),
    Df(shell::df::Args),
    Stat(shell::stat::Args),
    Checksum(shell::checksum::Args),
    Chmod(shell::chmod::Args),
    Chown(shell::chown::Chown),
    Chgrp(shell::chown::Chgrp),
    Getfattr(shell::fattr::Get),
    Setfattr(shell::fattr::Set),
    Setrep(shell::setrep::Args),
    AppendToFile(shell::append::Args),
    Truncate(shell::truncate::Args),
    Concat(shell::concat::Args),
    Fsck(shell::fsck::Args),
    Admin(admin::Args),
    Usage(usage::Usage),
    Completions(usage::Completions),
    Namenode(roles::namenode::Args),
    Datanode(roles::datanode::Args),
}

fn main() {
    let grammar = Program::command();
    let spelled = spelling::standardize(&grammar, std::env::args_os().collect());
    let parsed = grammar.try_get_matches_from(spelled.arguments);
    let program = parsed.and_then(|all| Program::from_arg_matches(&all)).unwrap_or_else(|error| {
        let printed = error.print();
        std::process::exit(if error.use_stderr() { BAD_USAGE } else { printed.is_err().into() })
    });
    let console = Console::new(spelled.name, program.generic);
    spelled.warning.into_iter().for_each(|warning| console.note(warning));
    if let Err(error) = run(program.command, &console) {
        console.fail(&error);
    }
    std::process::exit(console.finish())
}

fn run(command: Command, console: &Console) -> Result<()> {
    // Servers and parallel transfers hold many files, and the soft limit is often only 1024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

    let is_server = matches!(command, Command::Namenode(_) | Command::Datanode(_));
    let most_threads = if is_server { usize::MAX } else { MAX_SHELL_THREADS };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(dfs::machine::cores().min(most_threads))
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        if !is_server {
            console.interrupt.watch()?;
        }
        console.generic.check(console)?;
        let outcome = command.run(console).await;
        console.interrupt.released().await;
        outcome
    });
    // The process is about to end: a thread may be stuck reading stdin, and Ctrl-C must still work.
    std::mem::forget(runtime);
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        Program::command().debug_assert();
    }
}
