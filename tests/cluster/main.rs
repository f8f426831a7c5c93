//! Whole clusters of real processes, driven through the two programs as a user would.

mod access;
mod admin;
mod contents;
mod device;
mod disks;
mod fixture;
mod formats;
mod gate;
mod health;
mod job_outages;
mod jobs;
mod lifecycle;
mod names;
mod outages;
mod power;
mod roles;
mod sorting;
mod spelling;
mod status;
mod transfers;
mod trash;
mod users;
mod webhdfs;
