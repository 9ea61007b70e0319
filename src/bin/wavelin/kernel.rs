//! `wavelin kernel`.

use serde_json::json;
use wavelin::__private::kernels::{Catalogue, Listing};

use crate::output::Output;
use crate::{Outcome, args};

pub fn run(args: &args::Kernel, out: &Output) -> Outcome {
    let catalogue = Catalogue::new(&args.target)?;
    if let Some(name) = &args.name {
        let Listing { name, ty, source } = catalogue.listing(name, args.ty)?;
        let object = json!({"kernel": name, "type": ty.name(), "target": args.target, "source": source});
        return Ok(out.record(&object, source.trim_end())?);
    }
    for (name, types) in catalogue.list().filter(|(_, types)| args.ty.is_none_or(|ty| types.contains(&ty))) {
        let types = Vec::from_iter(types.iter().map(|ty| ty.name()));
        out.record(&json!({"kernel": name, "types": types}), format_args!("{name:<28}{}", types.join(" ")))?;
    }
    Ok(())
}
