//! What one component's calls have used.

use skillhost_contract::Usage;

#[derive(Default, Clone, Copy)]
pub(crate) struct UsageTally {
    pub calls: u64,
    /// Fuel, memory and time.
    sums: [u128; 3],
    peaks: [u64; 3],
}

fn usage([fuel, memory_bytes, duration_us]: [u64; 3]) -> Usage {
    Usage {
        fuel,
        memory_bytes,
        duration_us,
    }
}

impl UsageTally {
    pub fn add(&mut self, used: Usage) {
        self.calls += 1;
        for (index, value) in [used.fuel, used.memory_bytes, used.duration_us]
            .into_iter()
            .enumerate()
        {
            self.sums[index] += u128::from(value);
            self.peaks[index] = self.peaks[index].max(value);
        }
    }

    pub fn mean(&self) -> Usage {
        usage(
            self.sums
                .map(|sum| (sum / u128::from(self.calls.max(1))) as u64),
        )
    }

    pub fn peak(&self) -> Usage {
        usage(self.peaks)
    }
}
