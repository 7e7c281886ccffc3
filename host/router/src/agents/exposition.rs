//! Prometheus's text format, as far as an agent's load needs it.

/// The first sample of a metric with this name, under any prefix and labels.
pub(super) fn sample(page: &str, wanted: &str) -> Option<f64> {
    page.lines().find_map(|line| {
        let (name, rest) = line.split_at(line.find(['{', ' ', '\t'])?);
        name.strip_suffix(wanted)
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('_'))?;
        rest.rsplit('}')
            .next()?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_found_past_comments_prefixes_labels_and_timestamps() {
        let page = "# HELP cpu_percent 5\nvcpu_percent 1\nagent_cpu_percent{a=\"x} 3\"} 8.5e1 1700000000\nsuccess_rate NaN\n";
        assert_eq!(
            (sample(page, "cpu_percent"), sample(page, "success_rate")),
            (Some(85.0), None)
        );
    }
}
