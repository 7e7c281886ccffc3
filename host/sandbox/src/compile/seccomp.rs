//! The seccomp filter of the compiler process: an allowlist of system calls.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// Allowed with any arguments, since they affect only the calling process.
const UNCONDITIONAL_SYSCALLS: &[libc::c_long] = &[
    // The allocator.
    libc::SYS_brk,
    libc::SYS_madvise,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // Threads that were spawned before the filter, and may still be starting.
    libc::SYS_futex,
    libc::SYS_gettid,
    libc::SYS_rseq,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_set_robust_list,
    // The watchdog's timer, and hash seeds.
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_getrandom,
    libc::SYS_nanosleep,
    libc::SYS_restart_syscall,
    // Signal handling and exit.
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_getpid,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
];

/// Sets `no_new_privs` and installs the filter on every thread of this process. Afterwards it can
/// read stdin, write stdout and stderr, and allocate memory. It cannot open files or sockets, use
/// other inherited descriptors, spawn threads or processes, or signal other processes.
pub(super) fn confine_process() -> seccompiler::Result<()> {
    seccompiler::apply_filter_all_threads(&build_filter()?)
}

fn build_filter() -> Result<BpfProgram, BackendError> {
    let condition = |argument_index, operator, value: libc::c_int| {
        SeccompCondition::new(
            argument_index,
            SeccompCmpArgLen::Dword,
            operator,
            value as u64,
        )
    };
    let first_argument_is = |value| SeccompRule::new(vec![condition(0, SeccompCmpOp::Eq, value)?]);
    let not_executable = condition(2, SeccompCmpOp::MaskedEq(libc::PROT_EXEC as u64), 0)?;
    let anonymous = condition(
        3,
        SeccompCmpOp::MaskedEq(libc::MAP_ANONYMOUS as u64),
        libc::MAP_ANONYMOUS,
    )?;
    let output_rules = vec![
        first_argument_is(libc::STDOUT_FILENO)?,
        first_argument_is(libc::STDERR_FILENO)?,
    ];
    let own_pid = rustix::process::getpid().as_raw_nonzero().get();

    let mut rules = BTreeMap::from([
        (libc::SYS_read, vec![first_argument_is(libc::STDIN_FILENO)?]),
        (libc::SYS_write, output_rules.clone()),
        (libc::SYS_writev, output_rules),
        (
            libc::SYS_mmap,
            vec![SeccompRule::new(vec![not_executable.clone(), anonymous])?],
        ),
        (
            libc::SYS_mprotect,
            vec![SeccompRule::new(vec![not_executable])?],
        ),
        // `abort` signals its own thread.
        (libc::SYS_tgkill, vec![first_argument_is(own_pid)?]),
    ]);
    rules.extend(
        UNCONDITIONAL_SYSCALLS
            .iter()
            .map(|syscall| (*syscall, Vec::new())),
    );
    // An error instead of a kill: the C library and the allocator probe for optional features.
    let default_action = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, default_action, SeccompAction::Allow, architecture)?.try_into()
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::process::Command;

    use super::*;

    #[test]
    fn a_filtered_thread_can_allocate_but_cannot_use_files_sockets_or_processes() {
        let temp_file = tempfile::NamedTempFile::new().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut open_file = temp_file.as_file();
        let run_filtered = || {
            seccompiler::apply_filter(&build_filter().unwrap()).unwrap();
            assert_eq!(std::hint::black_box(vec![1_u8; 64 << 20]).len(), 64 << 20);
            [
                ("open", File::open(temp_file.path()).map(drop)),
                ("unlink", std::fs::remove_file(temp_file.path())),
                ("read", open_file.read(&mut [0]).map(drop)),
                ("write", open_file.write_all(b"x")),
                ("connect", TcpStream::connect(address).map(drop)),
                ("spawn", Command::new("true").status().map(drop)),
            ]
        };
        let results = std::thread::scope(|scope| scope.spawn(run_filtered).join().unwrap());
        for (operation, result) in results {
            let errno = result.err().and_then(|error| error.raw_os_error());
            assert_eq!(errno, Some(libc::EPERM), "{operation}");
        }
    }
}
