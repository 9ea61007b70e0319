//! `wavelin devices`.

use serde_json::json;
use wavelin::{Device, DeviceInfo, Selector};

use crate::Outcome;
use crate::output::{Output, on_device};

/// Lists everything, or only the device that a selector opens.
pub fn run(selector: Option<Selector>, out: &Output) -> Outcome {
    if selector.is_some() {
        return describe(crate::open(selector)?.info(), out);
    }
    let list = Device::list().wait()?;
    list.devices.iter().try_for_each(|info| describe(info, out))?;
    for missing in list.unavailable {
        let object = json!({"backend": missing.backend.to_string(), "available": false, "reason": missing.reason});
        out.record(&object, format_args!("{:<8}unavailable: {}", missing.backend, missing.reason))?;
    }
    Ok(())
}

fn describe(info: &DeviceInfo, out: &Output) -> Outcome {
    let types: Vec<_> = info.types.iter().map(|ty| ty.name()).collect();
    let object = json!({
        "backend": info.backend.to_string(),
        "available": true,
        "driver": info.driver,
        "gpu": info.is_gpu,
        "types": types,
        "keeps_subnormals": info.keeps_subnormals,
        "fast_paths": info.fast_paths,
        "tuning": info.tuning,
        "max_buffer_bytes": info.max_buffer_bytes,
        "max_view_bytes": info.max_view_bytes,
    });
    let text = format!(
        "{:<8}{}{}\n        driver: {}\n        types: {}\n        subnormals in products: {}\n        fast paths: {}\n        built-in tuning: {}",
        info.selector,
        info.name,
        if info.is_gpu { "" } else { " (not a GPU)" },
        info.driver,
        types.join(" "),
        if info.keeps_subnormals { "kept" } else { "may be flushed to zero" },
        if info.fast_paths.is_empty() { "none".into() } else { info.fast_paths.join(" ") },
        info.tuning,
    );
    Ok(out.record(&on_device(info, object), text)?)
}
