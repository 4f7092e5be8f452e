//! After any events, a panel's indexes give what a walk over all seats and benches would.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const PROVIDERS: usize = 6;
const SEATS: usize = 16;

/// It gives a span to each bench that has none.
#[derive(Default)]
struct Clerk {
    benches: u64,
    free: Vec<WorkerId>,
}

impl Court for Clerk {
    type Seat = usize;
    type Results = ();
    type Snapshot = ();

    fn join(&mut self, _: Profile) -> WorkerId {
        self.benches += 1;
        self.free.push(WorkerId(self.benches));
        WorkerId(self.benches)
    }

    fn leave(&mut self, _: WorkerId) {}

    fn book(&mut self, id: WorkerId, _: Report<(), ()>, _: &[Arc<str>]) {
        self.free.push(id);
    }

    fn digest(report: &Report<(), ()>) -> Digest {
        [report.steps as u8; 32]
    }

    fn leg_time(&self, _: &Report<(), ()>) -> Duration {
        SPAN_TIME
    }
}

fn provider(seat: usize) -> Arc<str> {
    (seat * seat / 3 % PROVIDERS).to_string().into()
}

fn speed(seat: usize) -> u64 {
    10 << (seat * seat / 3 % PROVIDERS)
}

fn check(panel: &Panel<Clerk>) {
    let present: Vec<_> = (0..SEATS).filter(|&seat| panel.seats.get(seat).is_some()).collect();
    let seats_of = |name: usize| present.iter().filter(|&&seat| *provider(seat) == name.to_string()).count();
    let fits =
        |&legs: &usize| (0..PROVIDERS).map(|name| seats_of(name).min(legs)).sum::<usize>() >= legs * panel.replicas;
    assert_eq!(Some(panel.benches.len()), (0..=SEATS).rfind(fits));

    let speeds: BTreeSet<_> = present.iter().map(|&seat| speed(seat)).collect();
    let ceiling = speeds.into_iter().nth_back(panel.replicas - 1).unwrap_or(0);
    let cases = || panel.benches.values().flat_map(|bench| &bench.case);
    for &seat in &present {
        let duties: Vec<_> =
            cases().filter(|case| case.runners.contains(&seat)).map(|case| case.leg.span.start).collect();
        assert_eq!(duties, Vec::from_iter(panel.duty(seat)));
    }
    for case in cases() {
        let running: BTreeSet<_> = case.runners.iter().map(|&seat| provider(seat)).collect();
        assert!(running.len() == case.runners.len() && !running.iter().any(|name| case.ballot.has_voted(name)));
        let is_new = |&&seat: &&usize| !running.contains(&provider(seat)) && !case.ballot.has_voted(&provider(seat));
        for &idle in present.iter().filter(|&&seat| panel.duty(seat).is_none()).filter(is_new) {
            let peers =
                case.runners.iter().filter(|&&seat| speed(seat) >= speed(idle).min(ceiling) / OVERTAKING).count();
            assert!(peers + case.ballot.lead() >= panel.replicas, "seat {idle} could have helped");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_seat_is_idle_that_a_case_could_use(
        replicas in 1..4_usize,
        events in prop::collection::vec((0..12, 0..SEATS), 0..200),
    ) {
        let mut panel = Panel::new(Clerk::default(), replicas, None);
        for (start, (kind, seat)) in (0..).zip(events) {
            let case = panel.seats.get(seat).and_then(|member| panel.benches[&member.bench?].case.as_ref());
            match (kind, case.map(|case| case.leg.case)) {
                (0..=1, _) => panel.leave(seat, kind == 0),
                (2, _) => panel.disbelieve(&provider(seat)),
                (3..=5, _) => panel.join(seat, &provider(seat), speed(seat)),
                (_, Some(case)) => panel.vote(seat, case, Report { steps: u64::from(kind == 6), ..Report::default() }),
                (_, None) => {}
            }
            for id in std::mem::take(&mut panel.court.free) {
                panel.command(id, Command::Run { span: start..start + 1, begun: Vec::new() });
            }
            panel.staff();
            check(&panel);
        }
    }
}
