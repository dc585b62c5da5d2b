//! Each call that Java makes by name.

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use fileset::{
    BoundStage, BuildPlan, Error, ErrorKind, Fileset, Output, Result, SharedBuild, Stage, Table,
};
use fileset_common::parallel::lock;
use fileset_foreign::cursor::{Cursor, fileset_at};
use fileset_foreign::options::{job_of, parse, parse_probe, read_job};
use fileset_keys::KeySpec;
use serde::Serialize;

use crate::columns::{put_column, take_batch};
use crate::handles;
use crate::load::Load;
use crate::parcel::{Item, Parcel};
use crate::types::{Type, put_fields, take_schema};

/// A stage, and each input that it has been bound to.
struct OpenStage {
    stage: Stage,
    bound: Mutex<Vec<(SchemaRef, Arc<BoundStage>)>>,
}

/// `None` if the call is on an object that is closed.
pub(crate) fn serve(request: &mut Parcel, reply: &mut Parcel) -> Result<Option<()>> {
    let (name, handle) = (request.text(), request.number());
    match (name.as_str(), handle) {
        ("close", _) => handles::close(handle),
        (name, 0) => on_nothing(name, request, reply)?,
        (name, _) => {
            let Some(object) = handles::get(handle) else { return Ok(None) };
            on_object(name, &*object, request, reply)?;
        }
    }
    Ok(Some(()))
}

fn json(report: &impl Serialize) -> Result<String> {
    serde_json::to_string(report)
        .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
}

/// These all start with a path and options.
fn on_nothing(name: &str, request: &mut Parcel, reply: &mut Parcel) -> Result<()> {
    let (path, options) = (request.argument("the path")?, request.optional_text());
    let (path, options) = (Path::new(&path), options.as_deref());
    let table = |text: String| Table::from(text.as_str());
    match name {
        "build" => {
            let source = table(request.argument("the source")?);
            reply.put_text(&json(&fileset::build(source, path, &parse(options)?)?)?);
        }
        "update" => {
            let [rows, deleted] = [(); 2].map(|()| request.optional_text().map(table));
            reply.put_text(&json(&fileset::update(path, rows, deleted, &parse(options)?)?)?);
        }
        "compact" => reply.put_text(&json(&fileset::compact(path, &parse(options)?)?)?),
        "rollback" => reply.put_number(fileset::rollback(path)? as i64),
        "verify" => drop(Fileset::open(path)?.verify(&parse(options)?)?),
        "info" => reply.put_text(&json(&Fileset::open(path)?.info()?)?),
        "describe" => describe(path, reply)?,
        "load build" => {
            let (path, options) = (path.to_owned(), parse(options)?);
            let build = move |rows| json(&fileset::build(Table::arrow(rows), path, &options)?);
            reply.put_number(handles::open(Load::start(take_schema(request), build)?));
        }
        "load update" | "load delete" => {
            let (path, options, deletes) =
                (path.to_owned(), parse(options)?, name == "load delete");
            let update = move |rows| {
                let rows = Some(Table::arrow(rows));
                let (rows, deleted) = if deletes { (None, rows) } else { (rows, None) };
                json(&fileset::update(path, rows, deleted, &options)?)
            };
            reply.put_number(handles::open(Load::start(take_schema(request), update)?));
        }
        "open cursor" => {
            let (lookup, run) = parse_probe(options)?;
            let cursor = Cursor::open(path, lookup, run)?;
            put_fields(reply, &cursor.fields);
            reply.put_number(handles::open(cursor));
        }
        "open stage" | "open job" => {
            let read = if name == "open job" { read_job } else { job_of };
            let stage = Stage::open_job(read(path, options)?)?;
            reply.put_number(handles::open(OpenStage { stage, bound: Mutex::default() }));
        }
        "begin shared" => {
            let (source, partitions) = (request.argument("the source")?, request.count());
            let schema = take_schema(request);
            let sample = take_batch(request, &schema)?;
            let build = SharedBuild::begin(&sample, &source, path, partitions, &parse(options)?)?;
            reply.put(Item::Bytes(build.plan()?.into()));
            reply.put_number(handles::open(Mutex::new(Some(build))));
        }
        "open plan" => {
            let plan = BuildPlan::from_bytes(&request.bytes())?;
            reply.put_count(plan.partitions());
            reply.put_number(handles::open(plan));
        }
        _ => panic!("there is no call {name:?}"),
    }
    Ok(())
}

fn cast<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("an object of the call's own kind")
}

fn on_object(name: &str, object: &dyn Any, request: &mut Parcel, reply: &mut Parcel) -> Result<()> {
    match name {
        "copy cursor" => reply.put_number(handles::open(cast::<Cursor>(object).clone())),
        "reload cursor" => reply.put_number(cast::<Cursor>(object).reload()?.into()),
        "add" => {
            let load = cast::<Load>(object);
            load.add(take_batch(request, &load.schema)?)?;
        }
        "finish" => reply.put_text(&cast::<Load>(object).finish()?),
        "publish" => {
            let build = lock(cast::<Mutex<Option<SharedBuild>>>(object)).take();
            let build = build.ok_or_else(|| Error::usage("the build has ended"))?;
            reply.put_text(&json(&build.publish(&request.list(Parcel::text))?)?);
        }
        "partition of" => {
            let schema = take_schema(request);
            let numbers = cast::<BuildPlan>(object).partition_of(&take_batch(request, &schema)?)?;
            reply.put(Item::Ints(numbers.values().clone()));
        }
        "load partition" => {
            let (plan, number) = (cast::<BuildPlan>(object).clone(), request.count());
            let write = move |rows| plan.write_partition(number, rows);
            reply.put_number(handles::open(Load::start(take_schema(request), write)?));
        }
        _ => cast::<OpenStage>(object).serve(name, request, reply)?,
    }
    Ok(())
}

impl OpenStage {
    fn serve(&self, name: &str, request: &mut Parcel, reply: &mut Parcel) -> Result<()> {
        let stage = &self.stage;
        match name {
            "reload" => reply.put_number(stage.reload()?.into()),
            "drops rows" => reply.put_number(stage.drops_rows().into()),
            "repeats rows" => reply.put_number(stage.repeats_rows().into()),
            "fails on miss" => reply.put_number(stage.fails_on_miss().into()),
            "input names" => reply.put_list(&stage.input_names(), |out, name| out.put_text(name)),
            "inputs" => {
                let places = stage.input_columns(&request.list(Parcel::text));
                reply.put_list(&places, |out, &place| out.put_count(place));
            }
            "run" => {
                let (input, output) = (request.argument("input")?, request.argument("output")?);
                reply.put_text(&json(&stage.run(input.as_str(), &Output::file(output))?)?);
            }
            "bind" => self.bind(take_schema(request), reply)?,
            "probe" => self.probe(request, reply)?,
            _ => panic!("there is no call {name:?}"),
        }
        Ok(())
    }

    /// Tasks that bind alike share a binding, so a stage that lives long gathers few.
    fn bind(&self, schema: SchemaRef, reply: &mut Parcel) -> Result<()> {
        let mut bound = lock(&self.bound);
        let place = bound.iter().position(|(known, _)| *known == schema).unwrap_or(bound.len());
        if place == bound.len() {
            let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
            bound.push((schema.clone(), Arc::new(self.stage.bind(&names, schema)?)));
        }
        reply.put_count(place);
        put_fields(reply, bound[place].1.added().fields());
        Ok(())
    }

    fn probe(&self, request: &mut Parcel, reply: &mut Parcel) -> Result<()> {
        let (schema, bound) = lock(&self.bound)[request.count()].clone();
        let (keys, wanted) = (take_batch(request, &schema)?, request.list(Type::take));
        let found = bound.run(&keys)?;
        for count in [found.hits, found.database_hits, found.misses, found.skipped] {
            reply.put_number(count as i64);
        }
        reply.put_count(found.input_rows.len());
        reply.put(match found.input_rows.iter().copied().eq(0..keys.num_rows() as u32) {
            true => Item::Null,
            false => Item::Ints(found.input_rows.iter().map(|&row| row as i32).collect()),
        });
        let added = arrow_select::concat::concat_batches(bound.added(), &found.pieces)?;
        let mut columns = bound.added().fields().iter().zip(added.columns()).zip(&wanted);
        columns.try_for_each(|((field, array), wanted)| put_column(reply, field, array, wanted))
    }
}

fn describe(path: &Path, reply: &mut Parcel) -> Result<()> {
    let fileset = fileset_at(path)?;
    reply.put_number(fileset.is_some().into());
    let Some(fileset) = fileset else { return Ok(()) };
    let (info, generation) = (fileset.info()?, fileset.generation());
    // A fileset that is deleted and built again numbers its generations from 1 again.
    let manifest = fileset.path().join(format!("g{generation}.manifest"));
    let written = manifest.metadata().and_then(|it| it.modified()).ok();
    reply.put_text(&fileset.path().to_string_lossy());
    reply.put_text(&format!("{generation} {} {} {written:?}", info.loaded_at, info.bytes));
    reply.put_number(generation as i64);
    reply.put_number(fileset.has_points().into());
    put_fields(reply, fileset.schema().fields());
    let key = info.key.iter().map(|part| part.parse()).collect::<Result<Vec<KeySpec>, _>>()?;
    reply.put_list(&key, |out, part| out.put_text(&part.name));
    Ok(())
}
