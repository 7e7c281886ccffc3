//! The gate's verdicts, held against the validator that the host runs.

use super::random::Random;
use super::*;

const PAIRS: usize = 1500;
const VALUES: usize = 60;

fn verdicts_agree_with_the_validator(side: Side, seed: u64) {
    let mut random = Random(fastrand::Rng::with_seed(seed));
    let (mut compatible, mut refused, mut values, mut examples) = (0, 0, 0, 0);
    while compatible + refused < PAIRS {
        let old = random.document();
        let mut new = old.clone();
        for _ in 0..random.0.u8(1..3) {
            random.edit(&mut new);
        }
        let schemas = source_and_target(side, &old, &new);
        let [Ok(source), Ok(target)] = schemas.map(Schema::compile) else {
            continue;
        };
        if old == new {
            continue;
        }
        let report = report(side, &old, &new);
        for example in report.changes.iter().filter_map(|it| it.example.as_ref()) {
            let shows_it = passes(side, &source, example) && !passes(side, &target, example);
            assert!(shows_it, "{example} shows no break\n{old}\n{new}\n{report}");
            examples += 1;
        }
        if !report.is_compatible() {
            refused += 1;
            continue;
        }
        compatible += 1;
        for _ in 0..VALUES {
            let value = random.value(schemas[0], schemas[0], 4);
            if passes(side, &source, &value) {
                let fits = passes(side, &target, &value);
                assert!(fits, "{value} breaks\n{old}\n{new}\n{report}");
                values += 1;
            }
        }
    }
    let counts = format!(
        "{side}: {compatible} compatible with {values} values, {refused} refused with {examples} examples"
    );
    println!("{counts}");
    assert!(compatible > PAIRS / 4 && refused > PAIRS / 4, "{counts}");
    assert!(
        values > compatible * 10 && examples > refused / 4,
        "{counts}"
    );
}

#[test]
fn old_payloads_pass_every_input_schema_judged_compatible() {
    verdicts_agree_with_the_validator(Side::Input, 1);
}

#[test]
fn new_results_pass_the_old_output_schema_whenever_judged_compatible() {
    verdicts_agree_with_the_validator(Side::Output, 2);
}
