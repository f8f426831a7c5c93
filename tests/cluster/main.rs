//! Whole clusters of real processes, driven through the two programs as a user would.

mod access;
mod admin;
mod fixture;
mod lifecycle;
mod names;
mod roles;
mod transfers;
mod trash;
mod users;
mod webhdfs;
