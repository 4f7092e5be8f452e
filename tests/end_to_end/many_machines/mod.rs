//! Consumers and providers as processes, around a real NATS server on loopback or in a swarm between namespaces.

mod certificates;
mod client;
mod deployment;
mod faults;
mod hosts;
mod invoke;
mod jobs;
mod large;
mod leftovers;
mod links;
mod memory;
mod namespaces;
mod providers;
mod proxy;
mod quality;
mod refusals;
mod rig;
mod shipped;
mod storage;
mod swarm;
mod topologies;
mod transports;
mod zones;
