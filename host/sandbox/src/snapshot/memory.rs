//! Reads an instance for wizer. Its own reader panics at any fault, and cannot change what it read.

use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower, TypedFunc, WasmList};
use wasmtime_wizer::ComponentInstanceState;

use crate::guest::Guest;

/// Addresses in one memory, and the byte that each is to have.
pub(super) type Patch = Vec<(usize, u8)>;

/// For each memory, what puts `after` back to `before`.
pub(super) fn undo(before: &[Vec<u8>], after: &[Vec<u8>]) -> Vec<Patch> {
    let changes = |(before, after): (&Vec<u8>, &Vec<u8>)| {
        let pairs = before.iter().zip(after).enumerate();
        pairs
            .filter(|(_, (old, new))| old != new)
            .map(|(address, (old, _))| (address, *old))
            .collect()
    };
    before.iter().zip(after).map(changes).collect()
}

pub(super) fn exported<Params, Results>(
    store: &mut Store<Guest>,
    instance: Instance,
    interface: &str,
    function: &str,
) -> wasmtime::Result<TypedFunc<Params, Results>>
where
    Params: ComponentNamedList + Lower,
    Results: ComponentNamedList + Lift,
{
    let index = instance
        .get_export_index(&mut *store, None, interface)
        .and_then(|within| instance.get_export_index(&mut *store, Some(&within), function))
        .ok_or_else(|| wasmtime::format_err!("it does not export {interface}#{function}"))?;
    instance.get_typed_func(store, index)
}

pub(super) struct Reader<'a> {
    store: Store<Guest>,
    instance: Instance,
    patches: &'a [Patch],
    /// By accessor. Wizer asks for each twice.
    memories: Vec<(String, Vec<u8>)>,
    fault: Option<wasmtime::Error>,
}

impl<'a> Reader<'a> {
    pub fn new(store: Store<Guest>, instance: Instance, patches: &'a [Patch]) -> Self {
        Self {
            store,
            instance,
            patches,
            memories: Vec::new(),
            fault: None,
        }
    }

    /// The memories that were read, unless any read failed.
    pub fn finish(self) -> wasmtime::Result<Vec<Vec<u8>>> {
        let memories = self.memories.into_iter().map(|(_, bytes)| bytes);
        self.fault.map_or(Ok(memories.collect()), Err)
    }

    async fn read<T: Lift + 'static>(&mut self, interface: &str, accessor: &str) -> Option<T> {
        let value = match exported::<(), (T,)>(&mut self.store, self.instance, interface, accessor)
        {
            Ok(function) => function.call_async(&mut self.store, ()).await,
            Err(error) => Err(error),
        };
        value
            .map(|(value,)| value)
            .map_err(|error| self.fault.get_or_insert(error))
            .ok()
    }
}

impl ComponentInstanceState for Reader<'_> {
    async fn call_func_ret_list_u8(
        &mut self,
        interface: &str,
        accessor: &str,
        contents: impl FnOnce(&[u8]) + Send,
    ) {
        if let Some((_, bytes)) = self.memories.iter().find(|(name, _)| name == accessor) {
            return contents(bytes);
        }
        let list = self.read::<WasmList<u8>>(interface, accessor).await;
        let mut bytes = list.map_or_else(Vec::new, |list| list.as_le_slice(&self.store).to_vec());
        for (address, old) in self.patches.get(self.memories.len()).into_iter().flatten() {
            if let Some(byte) = bytes.get_mut(*address) {
                *byte = *old;
            }
        }
        contents(&bytes);
        self.memories.push((accessor.into(), bytes));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, accessor: &str) -> i32 {
        self.read(interface, accessor).await.unwrap_or_default()
    }

    async fn call_func_ret_s64(&mut self, interface: &str, accessor: &str) -> i64 {
        self.read(interface, accessor).await.unwrap_or_default()
    }

    async fn call_func_ret_f32(&mut self, interface: &str, accessor: &str) -> u32 {
        self.read(interface, accessor).await.map_or(0, f32::to_bits)
    }

    async fn call_func_ret_f64(&mut self, interface: &str, accessor: &str) -> u64 {
        self.read(interface, accessor).await.map_or(0, f64::to_bits)
    }
}
