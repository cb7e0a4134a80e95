//! NumPy's archives: an array for each column, or `P` and `R`.

use std::io::{self, BufReader, Cursor, Read};

use bellmap::{Column, Result, Role, Table};
use npyz::{DType, NpyFile, TypeChar};

use crate::choices::quoted;
use crate::guard::guarded;
use crate::{check_room, refuse, unreadable};

/// Deflate packs no tighter than this.
const TIGHTEST: u64 = 1032;

struct Array {
    name: String,
    shape: Vec<usize>,
    strides: Vec<usize>,
    cells: Column,
}

fn cells(file: NpyFile<impl Read>) -> io::Result<Column> {
    fn integers<T: npyz::Deserialize + TryInto<i64> + ToString + Copy>(
        file: NpyFile<impl Read>,
    ) -> io::Result<Column> {
        let all = file.into_vec::<T>()?;
        Ok(all
            .iter()
            .map(|&x| x.try_into().ok())
            .collect::<Option<_>>()
            .map_or_else(|| Column::text(all.iter().map(T::to_string)), Column::Integers))
    }
    let DType::Plain(kind) = file.dtype() else {
        return Err(io::Error::other("save each field as an array of its own"));
    };
    match (kind.type_char(), kind.size_field()) {
        (TypeChar::Bool, _) => file.into_vec().map(Column::Flags),
        (TypeChar::Float, 4) => {
            Ok(Column::Numbers(file.into_vec::<f32>()?.into_iter().map(f64::from).collect()))
        }
        (TypeChar::Float, 8) => file.into_vec().map(Column::Numbers),
        (TypeChar::Int, 1) => integers::<i8>(file),
        (TypeChar::Int, 2) => integers::<i16>(file),
        (TypeChar::Int, 4) => integers::<i32>(file),
        (TypeChar::Int, 8) => integers::<i64>(file),
        (TypeChar::Uint, 1) => integers::<u8>(file),
        (TypeChar::Uint, 2) => integers::<u16>(file),
        (TypeChar::Uint, 4) => integers::<u32>(file),
        (TypeChar::Uint, 8) => integers::<u64>(file),
        (TypeChar::UnicodeStr | TypeChar::ByteStr, _) => {
            file.into_vec::<String>().map(Column::text)
        }
        _ => Err(io::Error::other(format!(
            "its type {kind} is not read; save it as numbers, or with astype(str)"
        ))),
    }
}

fn arrays(bytes: &[u8]) -> Result<Vec<Array>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut arrays = Vec::new();
    for at in 0..archive.len() {
        let entry = archive.by_index(at).map_err(unreadable)?;
        let Some(name) =
            String::from_utf8_lossy(entry.name_raw()).strip_suffix(".npy").map(String::from)
        else {
            refuse!(
                "this is a zip archive, but not of NumPy arrays; unpack it, or save a workbook as CSV"
            );
        };
        let (fault, room) = (
            |cause| unreadable(format!("array '{name}': {cause}")),
            entry.size().min(TIGHTEST * bytes.len() as u64),
        );
        let file = NpyFile::new(BufReader::new(entry)).map_err(fault)?;
        let len = file.shape().iter().fold(1u64, |len, &side| len.saturating_mul(side));
        if len.saturating_mul(file.dtype().num_bytes().unwrap_or(1).max(1) as u64) > room {
            refuse!("array '{name}' declares more numbers than the file holds");
        }
        check_room(len / 8)?;
        let [shape, strides] = [file.shape(), file.strides()]
            .map(|all| Vec::from_iter(all.iter().map(|&x| x as usize)));
        arrays.push(Array { shape, strides, cells: cells(file).map_err(fault)?, name });
    }
    Ok(arrays)
}

impl Array {
    fn numbers(&self) -> Result<Vec<f64>> {
        match &self.cells {
            Column::Numbers(cells) => Ok(cells.clone()),
            Column::Integers(cells) => Ok(cells.iter().map(|&x| x as f64).collect()),
            Column::Flags(cells) => Ok(cells.iter().map(|&x| f64::from(x)).collect()),
            Column::Text(_) => refuse!("array '{}' must hold numbers", self.name),
        }
    }

    /// The strides along state, action and next state, if it is laid out so.
    fn along(&self, layout: &str, [states, actions]: [usize; 2]) -> Option<[usize; 3]> {
        match (layout, &self.shape[..], &self.strides[..]) {
            ("sas", shape, &[s, a, n]) if shape == [states, actions, states] => Some([s, a, n]),
            ("ass", shape, &[a, s, n]) if shape == [actions, states, states] => Some([s, a, n]),
            ("pairs", shape, &[pair, n]) if shape == [states * actions, states] => {
                Some([actions * pair, pair, n])
            }
            _ => None,
        }
    }
}

/// A row for each entry of `P` that is not 0, with each other array that fits as a reward.
fn from_matrices(p: &Array, others: &[&Array], layout: Option<String>) -> Result<Table> {
    let states = p.shape.last().copied().unwrap_or(0);
    let size = [states, p.cells.len() / (states * states).max(1)];
    let fitting = Vec::from_iter(["sas", "ass", "pairs"].into_iter().filter(|&own| {
        layout.as_ref().is_none_or(|given| given == own) && p.along(own, size).is_some()
    }));
    let layout = match fitting[..] {
        [only] => only,
        [first, ..] if states <= 1 => first,
        [] => refuse!(
            "P has the shape {:?}, which is not P[s, a, s'], P[a, s, s'] or P[s * A + a, s'] \
             as its layout says",
            p.shape
        ),
        _ => refuse!(
            "P has as many actions as states, so its layout cannot be told; add layout=\"sas\" for P[s, a, s'], or \"ass\" for P[a, s, s']"
        ),
    };
    let place =
        |strides: [usize; 3], at: &[usize; 3]| (0..3).map(|k| strides[k] * at[k]).sum::<usize>();
    let (chances, strides) = (p.numbers()?, p.along(layout, size).unwrap_or_default());
    let all =
        (0..chances.len()).map(|at| [at / (size[1] * states), at / states % size[1], at % states]);
    let entries = Vec::from_iter(all.filter(|at| chances[place(strides, at)] != 0.0));
    let mut table = Table::default();
    for (k, heading) in ["state", "action", "next_state"].into_iter().enumerate() {
        table.push(heading, Column::Integers(entries.iter().map(|at| at[k] as i64).collect()));
    }
    for array in [p].iter().chain(others) {
        if Role::of(&array.name) == Role::Terminal && array.shape == [states] {
            refuse!(
                "array '{}' may mean ending on the way into a state or out of it; lay it out like P",
                array.name
            );
        }
        let strides = match (&array.shape[..], &array.strides[..]) {
            _ if std::ptr::eq(*array, p) => strides,
            (shape, &[s, a]) if shape == size => [s, a, 0],
            (&[len], _) if len == states => [1, 0, 0],
            (&[len], _) if len == states * size[1] => [size[1], 1, 0],
            (shape, _) => array.along(layout, size).ok_or_else(|| {
                unreadable(format!(
                    "array '{}' has the shape {shape:?}; a reward must be R[s, a], R[s], or like P",
                    array.name
                ))
            })?,
        };
        let heading = match array.name.as_str() {
            _ if std::ptr::eq(*array, p) => "probability",
            "R" | "r" => "reward",
            "start" => "start_probability",
            other => other,
        };
        let numbers = array.numbers()?;
        table.push(
            heading,
            Column::Numbers(entries.iter().map(|at| numbers[place(strides, at)]).collect()),
        );
    }
    Ok(table)
}

pub fn read(bytes: &[u8]) -> Result<(Table, Vec<String>)> {
    let is_setting = |array: &Array| {
        array.shape.is_empty()
            || (array.shape == [1] && ["gamma", "discount"].contains(&&*array.name))
    };
    let (mut settings, arrays): (Vec<_>, Vec<_>) =
        guarded(|| arrays(bytes))?.into_iter().partition(is_setting);
    let mut scalar = |names: &[&str]| {
        let at = settings.iter().position(|array| names.contains(&&*array.name))?;
        Some(settings.remove(at))
    };
    let (matrices, others): (Vec<_>, Vec<_>) =
        arrays.iter().partition(|array| match &*array.name {
            "P" | "T" => array.shape.len() > 1,
            name => array.shape.len() == 3 && ["p", "transitions"].contains(&name),
        });
    let mut table = match matrices.first() {
        Some(p) => {
            from_matrices(p, &others, scalar(&["layout"]).map(|array| array.cells.cell(0).into()))?
        }
        None => Table::default(),
    };
    for array in others.iter().filter(|_| matrices.is_empty()) {
        match (&array.shape[..], &array.strides[..]) {
            ([_] | [_, 1], _) => table.push(&array.name, array.cells.clone()),
            (&[rows, width], &[down, across]) if rows > 0 => {
                let numbers = array.numbers()?;
                (0..width).for_each(|at| {
                    table.push(
                        format!("{}[{at}]", array.name),
                        Column::Numbers(
                            (0..rows).map(|row| numbers[row * down + at * across]).collect(),
                        ),
                    )
                });
            }
            (shape, _) => refuse!(
                "array '{}' has the shape {shape:?}; save an array for each column, or P and R",
                array.name
            ),
        }
    }
    if let Some(gamma) = scalar(&["gamma", "discount"]) {
        table.push("model_discount", Column::Numbers(vec![gamma.numbers()?[0]; table.rows()]));
    }
    if let Some(start) = scalar(&["start"]) {
        let states = table.columns.iter().find(|own| Role::of(&own.0) == Role::State);
        let is_start = |row| states.is_some_and(|own| own.1.cell(row) == start.cells.cell(0));
        let chances = (0..table.rows()).map(|row| f64::from(is_start(row))).collect();
        table.push("start_probability", Column::Numbers(chances));
    }
    Ok((
        table,
        settings
            .iter()
            .map(|own| format!("Left out the single value {}.", quoted(&own.name)))
            .collect(),
    ))
}
