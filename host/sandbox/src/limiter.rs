//! One memory limit over all of a call's memories and tables.

use wasmtime::ResourceLimiter;

use crate::verdict::Breach;

pub(crate) struct Limiter {
    limit: usize,
    pub used: usize,
}

impl Limiter {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    /// Traps at the limit. A refusal that the guest could see would surface as a baffling abort.
    fn grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        let total = self
            .used
            .saturating_add(desired.saturating_sub(current).saturating_mul(unit));
        if total > self.limit {
            return Err(Breach::Memory.into());
        }
        let fits = maximum.is_none_or(|maximum| desired <= maximum);
        if fits {
            self.used = total;
        }
        Ok(fits)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        match self.grow(current, desired, maximum, size_of::<usize>())? {
            true => Ok(true),
            false => Err(Breach::Table.into()),
        }
    }
}
