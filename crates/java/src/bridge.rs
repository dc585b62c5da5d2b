//! JNI: the native methods of `fileset.Native`, and calls back to it.

#![expect(unsafe_code, reason = "these are foreign calls")]

use std::ffi::c_void;
use std::sync::OnceLock;

use arrow_buffer::Buffer;
use fileset::{Error, ErrorKind};
use fileset_foreign::cursor::Cursor;
use fileset_foreign::{FilesetStatus, catch};
use jni::errors::{Result, ThrowRuntimeExAndDefault};
use jni::objects::{JByteBuffer, JClass, JObject, JObjectArray, JPrimitiveArray, TypeArray};
use jni::refs::Global;
use jni::{Env, EnvUnowned, JValue, JavaVM, jni_sig, jni_str};

use crate::parcel::{Item, Parcel};
use crate::rows::Rows;
use crate::{calls, handles, jdbc};

/// The status of a call on an object that is closed.
const CLOSED: i64 = -1;

/// `fileset.Native`. Holding it also keeps the JVM from unloading this library under its own threads.
static NATIVE: OnceLock<Global<JClass<'static>>> = OnceLock::new();

fn read_array<T: TypeArray + Default>(
    env: &Env<'_>,
    array: JObject<'_>,
    length: usize,
) -> Result<Vec<T>> {
    // SAFETY: `Parcel.java` gives each array's type beside it, from the type of a parameter.
    let array = unsafe { JPrimitiveArray::<T>::from_raw(env, array.into_raw()) };
    let mut values = vec![T::default(); length];
    array.get_region(env, 0, &mut values)?;
    env.delete_local_ref(array);
    Ok(values)
}

/// Java sends the numbers, then the type and length of each array, then the arrays.
fn receive(env: &mut Env<'_>, sent: &JObjectArray<'_>) -> Result<Parcel> {
    let mut whole = |at| -> Result<Vec<i64>> {
        let array = sent.get_element(env, at)?;
        let array = JPrimitiveArray::<i64>::cast_local(env, array)?;
        let length = array.len(env)?;
        read_array(env, array.into(), length)
    };
    let (numbers, shapes) = (whole(0)?, whole(1)?);
    let mut parcel = Parcel { numbers: numbers.into(), ..Parcel::default() };
    for (shape, at) in shapes.into_iter().zip(2..) {
        let (array, length) = (sent.get_element(env, at)?, shape as u32 as usize);
        parcel.put(match (shape >> 32) as u8 {
            b'B' => Item::Bytes(Buffer::from_vec(read_array::<i8>(env, array, length)?)),
            b'Z' => Item::Flags(read_array(env, array, length)?),
            b'I' => Item::Ints(read_array::<i32>(env, array, length)?.into()),
            b'J' => Item::Longs(read_array::<i64>(env, array, length)?.into()),
            _ => Item::Null,
        });
    }
    Ok(parcel)
}

fn write_array<T: TypeArray>(
    env: &mut Env<'_>,
    (sent, at): (&JObjectArray<'_>, usize),
    values: &[T],
) -> Result<()> {
    let array = JPrimitiveArray::<T>::new(env, values.len())?;
    array.set_region(env, 0, values)?;
    sent.set_element(env, at, &array)?;
    env.delete_local_ref(array);
    Ok(())
}

/// Java gets the numbers, then the arrays.
fn send<'a>(env: &mut Env<'a>, mut parcel: Parcel) -> Result<JObjectArray<'a>> {
    let sent = JObjectArray::<JObject>::new(env, 1 + parcel.items.len(), JObject::null())?;
    write_array(env, (&sent, 0), parcel.numbers.make_contiguous())?;
    for (item, at) in parcel.items.iter().zip(1..) {
        match item {
            Item::Null => {}
            Item::Bytes(bytes) => write_array(env, (&sent, at), bytes.typed_data::<i8>())?,
            Item::Flags(flags) => write_array(env, (&sent, at), &flags[..])?,
            Item::Ints(ints) => write_array(env, (&sent, at), &ints[..])?,
            Item::Longs(longs) => write_array(env, (&sent, at), &longs[..])?,
        }
    }
    Ok(sent)
}

/// Runs `work`, and gives a panic as an error.
#[inline]
pub(crate) fn guard<T>(work: impl FnOnce() -> fileset::Result<T>) -> fileset::Result<T> {
    catch(work).unwrap_or_else(|panic| Err(Error::new(ErrorKind::Internal, panic)))
}

/// The reply starts with a status. After a failure, it has only the message besides.
fn serve(mut request: Parcel) -> Parcel {
    let mut reply = Parcel::default();
    let served = guard(|| calls::serve(&mut request, &mut reply));
    let status = match served {
        Ok(is_open) => is_open.map_or(CLOSED, |()| FilesetStatus::Ok as i64),
        Err(error) => {
            reply = Parcel::default();
            reply.put_text(&error.to_string());
            FilesetStatus::from(error.kind()) as i64
        }
    };
    reply.numbers.push_front(status);
    reply
}

/// Calls `Native.serve`, from any thread.
pub(crate) fn call_java(request: Parcel) -> Result<Parcel> {
    let class = NATIVE.get().expect("Java calls first");
    // A thread that stayed attached would keep the JVM from exiting.
    JavaVM::singleton()?.attach_current_thread_for_scope(|env| {
        let request = send(env, request)?;
        let signature = jni_sig!("([Ljava/lang/Object;)[Ljava/lang/Object;");
        let arguments = [JValue::Object(&request)];
        let reply = env.call_static_method(class, jni_str!("serve"), signature, &arguments)?.l()?;
        let reply = JObjectArray::<JObject>::cast_local(env, reply)?;
        receive(env, &reply)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_fileset_Native_start<'a>(mut env: EnvUnowned<'a>, class: JClass<'a>) {
    let start = |env: &mut Env<'a>| -> Result<()> {
        _ = NATIVE.set(env.new_global_ref(class)?);
        fileset_fallback::jdbc::set_host(&jdbc::Jvm);
        Ok(())
    };
    env.with_env(start).resolve::<ThrowRuntimeExAndDefault>()
}

#[unsafe(no_mangle)]
extern "system" fn Java_fileset_Native_call<'a>(
    mut env: EnvUnowned<'a>,
    _: JClass<'a>,
    request: JObjectArray<'a>,
) -> JObject<'a> {
    let call = |env: &mut Env<'a>| -> Result<JObject<'a>> {
        let reply = serve(receive(env, &request)?);
        Ok(send(env, reply)?.into())
    };
    env.with_env(call).resolve::<ThrowRuntimeExAndDefault>()
}

#[unsafe(no_mangle)]
extern "system" fn Java_fileset_Native_address<'a>(
    mut env: EnvUnowned<'a>,
    _: JClass<'a>,
    buffer: JByteBuffer<'a>,
) -> i64 {
    let address = |env: &mut Env<'a>| -> Result<i64> {
        Ok(env.get_direct_buffer_address(&buffer)?.expose_provenance() as i64)
    };
    env.with_env(address).resolve::<ThrowRuntimeExAndDefault>()
}

/// Null if the cursor is closed.
#[unsafe(no_mangle)]
extern "system" fn Java_fileset_Native_openRows(
    _: *mut c_void,
    _: *mut c_void,
    cursor: i64,
) -> Option<Box<Rows>> {
    let open =
        || Some(Box::new(Rows::new(handles::get(cursor)?.downcast_ref::<Cursor>()?.clone())));
    catch(open).ok().flatten()
}

#[unsafe(no_mangle)]
extern "system" fn Java_fileset_Native_closeRows(
    _: *mut c_void,
    _: *mut c_void,
    rows: Option<Box<Rows>>,
) {
    _ = catch(|| drop(rows));
}

/// # Safety
/// `Lookup` holds its monitor, has not closed `rows`, and keeps the buffer of `capacity` bytes.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_fileset_Native_get(
    _: *mut c_void,
    _: *mut c_void,
    rows: &mut Rows,
    buffer: *mut u8,
    capacity: i32,
) -> i32 {
    // SAFETY: by this function's contract.
    rows.serve(unsafe { std::slice::from_raw_parts_mut(buffer, capacity as usize) })
}
