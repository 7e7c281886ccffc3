use skillhost_sdk::{Context, Failure, call, context, log, state, testing};

fn double(number: u32) -> Result<u32, Failure> {
    Ok(call("double", &number)?)
}

#[test]
fn call_sends_and_reads_json() {
    testing::answer_call("double", Ok("42"));
    assert_eq!(double(21), Ok(42));
    assert_eq!(testing::calls(), [("double".into(), "21".into())]);
}

#[test]
fn input_refused_by_a_callee_is_not_the_outer_callers_fault() {
    testing::answer_call("double", Err(Failure::invalid_input("too big")));
    let expected = "double refused the input that this skill gave it: too big";
    assert_eq!(double(21), Err(Failure::failed(expected)));
}

#[test]
fn unavailable_callee_makes_the_skill_unavailable() {
    testing::answer_call("double", Err(Failure::unavailable("down")));
    assert_eq!(
        double(21),
        Err(Failure::unavailable("double is unavailable: down"))
    );
}

#[test]
fn result_of_another_shape_is_a_failure() {
    testing::answer_call("double", Ok("{}"));
    assert!(matches!(double(21), Err(Failure::Failed(_))));
}

#[test]
fn counters_are_decimal_text() -> Result<(), Failure> {
    assert_eq!(state::increment("visits", 2)?, 2);
    assert_eq!(state::get("visits")?, Some(b"2".to_vec()));
    state::set("visits", "40")?;
    assert_eq!(state::increment("visits", 2)?, 42);
    assert!(state::increment("visits", u64::MAX).is_err());
    state::set("visits", "many")?;
    assert!(state::increment("visits", 1).is_err());
    Ok(())
}

#[test]
fn deleted_key_is_gone() -> Result<(), Failure> {
    state::set("a", "1")?;
    state::set("b", "2")?;
    state::delete("a")?;
    assert_eq!(state::get("a")?, None);
    assert_eq!(state::keys()?, ["b"]);
    Ok(())
}

#[test]
fn tests_set_the_context_and_read_the_log() {
    testing::set_context(Context {
        caller: "billing".into(),
        ..context()
    });
    log::warn(context().caller);
    assert_eq!(testing::logs(), [(log::Level::Warn, "billing".into())]);
}
