//! wasi:filesystem: the granted directories, with quotas on those that are writable.
//!
//! wasmtime keeps paths and links inside a directory. It neither counts bytes nor reports changes,
//! so every function that can modify a directory is replaced by one that does both.

mod mounts;
mod mutation;
mod quota;
mod stream;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use skillhost_contract::Grant;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::guest::Guest;
use crate::journal::SharedJournal;
pub(crate) use mounts::{Mount, MountResolver};
use mutation::{Mutation, WriteAccess};
use quota::ENTRY_BYTES;
use stream::MeteredStream;

// These must be the versions that wasmtime-wasi links, or they would not replace its functions.
const TYPES_INTERFACE: &str = "wasi:filesystem/types@0.2.12";
const PREOPENS_INTERFACE: &str = "wasi:filesystem/preopens@0.2.12";

type Fd = Resource<Descriptor>;

/// Which writable directory each of a call's descriptors belongs to.
#[derive(Default)]
pub(crate) struct WritableDirectories {
    by_guest_path: BTreeMap<String, Arc<WriteAccess>>,
    /// By resource table index. Indexes are reused, so each new descriptor overwrites its entry.
    by_descriptor: BTreeMap<u32, Option<Arc<WriteAccess>>>,
}

impl WritableDirectories {
    fn get_access(&self, fd: &Fd) -> Result<Arc<WriteAccess>, ErrorCode> {
        let access = self.by_descriptor.get(&fd.rep()).cloned();
        access.flatten().ok_or(ErrorCode::NotPermitted)
    }

    /// For a rename or a hard link, which would otherwise move bytes past the target's quota.
    fn get_common_access(&self, source: &Fd, target: &Fd) -> Result<Arc<WriteAccess>, ErrorCode> {
        let (source, target) = (self.get_access(source)?, self.get_access(target)?);
        if source.shares_quota_with(&target) {
            Ok(target)
        } else {
            Err(ErrorCode::CrossDevice)
        }
    }
}

pub(crate) fn prepare(
    builder: &mut WasiCtxBuilder,
    mounts: Vec<Mount>,
    grant: &Grant,
    journal: &SharedJournal,
) -> skillhost_contract::Result<WritableDirectories> {
    let mut writable = WritableDirectories::default();
    for mount in mounts {
        let permissions = match mount.quota {
            Some(_) => FsPerms::ReadWrite,
            None => FsPerms::ReadOnly,
        };
        builder
            .preopened_dir(&mount.host_path, &mount.guest_path, permissions)
            .map_err(|error| mounts::report_open_error(grant, &mount.guest_path, error))?;
        if let Some(quota) = mount.quota {
            let access = WriteAccess::new(quota, grant, journal);
            writable
                .by_guest_path
                .insert(mount.guest_path, access.into());
        }
    }
    Ok(writable)
}

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    linker.instance(PREOPENS_INTERFACE)?.func_wrap(
        "get-directories",
        |mut store: StoreContextMut<'_, Guest>, ()| Ok((list_preopens(store.data_mut())?,)),
    )?;

    let mut types = linker.instance(TYPES_INTERFACE)?;
    macro_rules! replace {
        ($name:literal, $function:ident($($argument:ident),*)) => {
            types.func_wrap_async(
                concat!("[method]descriptor.", $name),
                |mut store: StoreContextMut<'_, Guest>, ($($argument,)*)| {
                    Box::new(async move {
                        convert_result($function(store.data_mut(), $($argument),*).await)
                    })
                },
            )?
        };
    }
    replace!("open-at", open_at(fd, path_flags, path, open_flags, flags));
    replace!("write", write_bytes(fd, bytes, offset));
    replace!("set-size", set_size(fd, size));
    replace!("set-times", set_times(fd, accessed, modified));
    replace!(
        "set-times-at",
        set_times_at(fd, flags, path, accessed, modified)
    );
    replace!("create-directory-at", create_directory_at(fd, path));
    replace!("remove-directory-at", remove_directory_at(fd, path));
    replace!("unlink-file-at", unlink_file_at(fd, path));
    replace!("link-at", link_at(fd, flags, path, target_fd, target_path));
    replace!("rename-at", rename_at(fd, path, target_fd, target_path));
    types.func_wrap(
        "[method]descriptor.write-via-stream",
        |mut store, (fd, offset)| convert_result(open_stream(store.data_mut(), fd, Some(offset))),
    )?;
    types.func_wrap(
        "[method]descriptor.append-via-stream",
        |mut store, (fd,)| convert_result(open_stream(store.data_mut(), fd, None)),
    )?;
    // The guest could not follow a link out, but the operator's other programs would.
    types.func_wrap(
        "[method]descriptor.symlink-at",
        |_, _: (Fd, String, String)| Ok((Err::<(), _>(ErrorCode::NotPermitted),)),
    )?;

    linker.allow_shadowing(false);
    Ok(())
}

/// An error code goes to the guest, and anything else traps.
fn convert_result<T>(result: FsResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    Ok((match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.downcast()?),
    },))
}

fn list_preopens(guest: &mut Guest) -> wasmtime::Result<Vec<(Fd, String)>> {
    let directories = preopens::Host::get_directories(&mut guest.filesystem())?;
    for (fd, guest_path) in &directories {
        let access = guest.files.by_guest_path.get(guest_path).cloned();
        guest.files.by_descriptor.insert(fd.rep(), access);
    }
    Ok(directories)
}

fn get_file(guest: &Guest, fd: &Fd) -> FsResult<Arc<File>> {
    match guest.table.get(fd)? {
        Descriptor::File(file) => Ok(file.file.clone()),
        Descriptor::Dir(_) => Err(ErrorCode::BadDescriptor.into()),
    }
}

/// The bytes that creating `path` would cost, which is 0 if it exists.
async fn get_creation_cost(guest: &mut Guest, fd: &Fd, flags: PathFlags, path: &str) -> u64 {
    let fd = Resource::new_borrow(fd.rep());
    match guest.filesystem().stat_at(fd, flags, path.into()).await {
        Ok(_) => 0,
        Err(_) => ENTRY_BYTES,
    }
}

/// Starts an operation that cannot increase the directory's size.
async fn begin_without_growth(access: Arc<WriteAccess>) -> FsResult<Mutation> {
    Ok(access.lock().await.begin(0).await?)
}

async fn open_at(
    guest: &mut Guest,
    fd: Fd,
    path_flags: PathFlags,
    path: String,
    open_flags: OpenFlags,
    flags: DescriptorFlags,
) -> FsResult<Fd> {
    let access = guest.files.get_access(&fd);
    let creates = open_flags.contains(OpenFlags::CREATE);
    let truncates = open_flags.contains(OpenFlags::TRUNCATE);
    let mut mutation = None;
    // Held until the file is open, so that no other call removes it after the existence check.
    let mut _directory_lock = None;
    if creates || truncates {
        let access = access.clone()?;
        let lock = access.clone().lock().await;
        let cost = match creates {
            true => get_creation_cost(guest, &fd, path_flags, &path).await,
            false => 0,
        };
        if cost > 0 || truncates {
            access.charge_call(cost)?;
            mutation = Some(lock.begin(cost).await?);
        } else {
            _directory_lock = Some(lock);
        }
    }
    let mut filesystem = guest.filesystem();
    let mut result = filesystem
        .open_at(fd, path_flags, path, open_flags, flags)
        .await;
    if let Some(mutation) = mutation {
        result = mutation.finish(result);
    }
    let opened = result?;
    guest.files.by_descriptor.insert(opened.rep(), access.ok());
    Ok(opened)
}

async fn write_bytes(guest: &mut Guest, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
    let (file, access) = (get_file(guest, &fd)?, guest.files.get_access(&fd)?);
    let length = bytes.len() as u64;
    if length == 0 {
        return guest.filesystem().write(fd, bytes, offset).await;
    }
    access.charge_call(length)?;
    let lock = access.lock().await;
    let growth = mutation::compute_growth(&file, Some(offset), length)?;
    let mutation = lock.begin(growth).await?;
    mutation.finish(guest.filesystem().write(fd, bytes, offset).await)
}

async fn set_size(guest: &mut Guest, fd: Fd, size: u64) -> FsResult<()> {
    let (file, access) = (get_file(guest, &fd)?, guest.files.get_access(&fd)?);
    let lock = access.clone().lock().await;
    let growth = mutation::compute_growth(&file, Some(0), size)?;
    access.charge_call(growth)?;
    let mutation = lock.begin(growth).await?;
    mutation.finish(guest.filesystem().set_size(fd, size).await)
}

async fn set_times(
    guest: &mut Guest,
    fd: Fd,
    accessed: NewTimestamp,
    modified: NewTimestamp,
) -> FsResult<()> {
    let mutation = begin_without_growth(guest.files.get_access(&fd)?).await?;
    mutation.finish(guest.filesystem().set_times(fd, accessed, modified).await)
}

async fn set_times_at(
    guest: &mut Guest,
    fd: Fd,
    flags: PathFlags,
    path: String,
    accessed: NewTimestamp,
    modified: NewTimestamp,
) -> FsResult<()> {
    let mutation = begin_without_growth(guest.files.get_access(&fd)?).await?;
    let mut filesystem = guest.filesystem();
    mutation.finish(
        filesystem
            .set_times_at(fd, flags, path, accessed, modified)
            .await,
    )
}

async fn create_directory_at(guest: &mut Guest, fd: Fd, path: String) -> FsResult<()> {
    let access = guest.files.get_access(&fd)?;
    let lock = access.clone().lock().await;
    let cost = get_creation_cost(guest, &fd, PathFlags::empty(), &path).await;
    access.charge_call(cost)?;
    let mutation = lock.begin(cost).await?;
    mutation.finish(guest.filesystem().create_directory_at(fd, path).await)
}

async fn remove_directory_at(guest: &mut Guest, fd: Fd, path: String) -> FsResult<()> {
    let mutation = begin_without_growth(guest.files.get_access(&fd)?).await?;
    mutation.finish(guest.filesystem().remove_directory_at(fd, path).await)
}

async fn unlink_file_at(guest: &mut Guest, fd: Fd, path: String) -> FsResult<()> {
    let mutation = begin_without_growth(guest.files.get_access(&fd)?).await?;
    mutation.finish(guest.filesystem().unlink_file_at(fd, path).await)
}

async fn link_at(
    guest: &mut Guest,
    fd: Fd,
    flags: PathFlags,
    path: String,
    target_fd: Fd,
    target_path: String,
) -> FsResult<()> {
    let access = guest.files.get_common_access(&fd, &target_fd)?;
    access.charge_call(ENTRY_BYTES)?;
    let mutation = access.lock().await.begin(ENTRY_BYTES).await?;
    let mut filesystem = guest.filesystem();
    mutation.finish(
        filesystem
            .link_at(fd, flags, path, target_fd, target_path)
            .await,
    )
}

async fn rename_at(
    guest: &mut Guest,
    fd: Fd,
    path: String,
    target_fd: Fd,
    target_path: String,
) -> FsResult<()> {
    let mutation = begin_without_growth(guest.files.get_common_access(&fd, &target_fd)?).await?;
    let mut filesystem = guest.filesystem();
    mutation.finish(filesystem.rename_at(fd, path, target_fd, target_path).await)
}

/// Opens a stream that writes from `offset`, or appends if that is `None`.
fn open_stream(
    guest: &mut Guest,
    fd: Fd,
    offset: Option<u64>,
) -> FsResult<Resource<DynOutputStream>> {
    let (file, access) = (get_file(guest, &fd)?, guest.files.get_access(&fd)?);
    let inner = match offset {
        Some(offset) => guest.filesystem().write_via_stream(fd, offset)?,
        None => guest.filesystem().append_via_stream(fd)?,
    };
    let inner = guest.table.delete(inner)?;
    let stream: DynOutputStream = Box::new(MeteredStream::new(inner, file, offset, access));
    Ok(guest.table.push(stream)?)
}
