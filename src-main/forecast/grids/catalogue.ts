/** Lists the variables, axes and frames of a file or a folder, reading only headers and coordinates. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { WhetstoneError } from '../../contract/errors'
import type { AxisRole } from '../../contract/forecast-recipe'
import type { Attributes, Axis } from '../../contract/grid'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { ArrayFile, StoredArray } from '../../formats/arrays/array-file'
import { listArrayFiles } from '../../formats/arrays/folder'
import { openArrays } from '../../formats/arrays/open'
import { Calendar, readTimeUnits } from './calendar'
import {
  coordinateOf,
  dataArrays,
  descriptiveAttributes,
  findScalarTime,
  readWhole,
  type Roles,
  rolesOf,
} from './conventions'

const MAX_AXIS_LENGTH = 2 ** 22
/** The largest time that is accepted, in seconds: about three million years. */
const MAX_MOMENT = 1e14
const plainNames = { sample: 'sample', time: 'time', channel: 'channel', height: 'y', width: 'x' }

export interface Variable {
  name: string
  attributes: Attributes
  /** The shape in the first file that has the variable. */
  shape: number[]
  /** The role of each axis. It is undefined if the roles cannot be inferred. */
  roles: Roles | undefined
  /** True for a CF flag variable, whose values are categories such as quality codes. */
  isFlag: boolean
  /** The coordinates of each axis. Those of the time axis are the times of `frames`, across all files. */
  axes: Partial<Record<AxisRole, Axis>>
  /** The file of each frame and its index along that file's time axis, in order of time. */
  frames: { file: string; index: number; time: number | undefined }[]
  /** Why the variable cannot be used. The error is thrown only if the variable is chosen. */
  fault?: WhetstoneError
}

export interface Catalogue {
  path: string
  files: number
  isFolder: boolean
  variables: Variable[]
}

export type WorkContext = Partial<CallContext<Progress>>

/** Opens each array file of a path in turn, and closes it before the next. */
export async function* eachFile(path: string, { signal, report }: WorkContext, files?: string[]) {
  files ??= await listArrayFiles(path)
  if (files.length === 0) {
    throw new WhetstoneError(
      'not_found',
      `${path} has no NetCDF, HDF5 or NumPy file.`,
      'Name a folder of .nc, .h5 or .npy files.',
    )
  }
  for (const [done, name] of files.entries()) {
    if (files.length > 1) report?.({ label: `Reading ${basename(path)}`, done, total: files.length, unit: 'files' })
    await yieldToEventLoop(undefined, { signal })
    using file = await openArrays(name)
    yield { name, file }
  }
}

function readAxis(path: string, name: string, length: number, coordinate: StoredArray | undefined): Axis {
  if (length > MAX_AXIS_LENGTH) {
    const message = `The axis "${name}" of ${path} is longer than the limit of ${MAX_AXIS_LENGTH.toLocaleString('en')}.`
    throw new WhetstoneError('limit_exceeded', message, 'Save a part of it to a new file.')
  }
  const attributes = descriptiveAttributes(coordinate)
  if (/^\w+ as %/.test(attributes.units ?? '')) {
    throw new WhetstoneError(
      'bad_data',
      `${path} writes its dates as digits, in "${attributes.units}".`,
      'Give it a relative axis of time, with `cdo -r copy`.',
    )
  }
  let values = coordinate ? [...readWhole(coordinate)] : Array.from({ length }, (_, index) => index)
  const calendar = Calendar.of(attributes)
  if (calendar && values.every((value) => Math.abs(value) < 1e20)) {
    const isHuge = /^(mon|year|yr)/i.test(attributes.units!) && values.some((value) => Math.abs(value) > 1e6)
    values = isHuge ? [NaN] : values.map(readTimeUnits(attributes.units!, calendar).decode)
  }
  if (values.every((value) => Math.abs(value) < (calendar ? MAX_MOMENT : Infinity))) return { name, attributes, values }
  throw new WhetstoneError(
    'bad_data',
    `The coordinate "${name}" of ${path} has a missing or impossible value.`,
    'Mend it, or leave that part out.',
  )
}

function readAxes(path: string, file: ArrayFile, array: StoredArray, roles: Roles) {
  const axes: Variable['axes'] = {}
  roles.forEach((role, axis) => {
    if (!role) return
    const coordinate = coordinateOf(file, array, axis)
    const name = (role !== 'time' && coordinate?.name) || (array.dimensions[axis] ?? plainNames[role])
    axes[role] = readAxis(path, name, array.shape[axis]!, coordinate)
  })
  const date = axes.time ? undefined : findScalarTime(file)
  return { time: date && readAxis(path, date.name, 1, date), ...axes }
}

/** Compares coordinates with a tolerance, since one file may store them in f32 and another in f64. */
export function isSameAxis(one: number[] = [], other: number[] = []): boolean {
  const tolerance = 1e-3 * Math.abs((one[1] ?? one[0]!) - one[0]!)
  return (
    one.length === other.length &&
    one.every((value, index) => Math.abs(value - other[index]!) <= tolerance + 1e-6 * Math.abs(value))
  )
}

const calendarOf = (axis: Axis | undefined) =>
  Calendar.of(axis?.attributes ?? {})?.name.replace('proleptic_gregorian', 'standard')

/** Adds one file's frames to a variable, after checking that the file agrees with the earlier ones. */
function addFile(
  variable: Variable,
  path: string,
  file: ArrayFile,
  array: StoredArray,
  roles: Roles | undefined,
): void {
  const differs = (what: string) => {
    const message = `"${array.name}" has other ${what} in ${path} than in ${variable.frames[0]?.file ?? 'an earlier file'}.`
    return new WhetstoneError('bad_data', message, 'Put only the files of one dataset in the folder.')
  }
  if (roles?.join() !== variable.roles?.join()) throw differs('axes')
  if (!roles) return
  const axes = readAxes(path, file, array, roles)
  if (variable.frames.length === 0) variable.axes = axes
  const moved = (['sample', 'channel', 'height', 'width'] as const).some(
    (role) => !isSameAxis(variable.axes[role]?.values, axes[role]?.values),
  )
  if (moved) throw differs('coordinates')
  if (descriptiveAttributes(array).units !== variable.attributes.units) throw differs('units')
  if (calendarOf(axes.time) !== calendarOf(variable.axes.time)) throw differs('kinds of time')
  for (const [index, time] of (axes.time?.values ?? [undefined]).entries())
    variable.frames.push({ file: path, index, time })
}

/**
 * Sorts a variable's frames by time, and throws if a date repeats. If times that are not dates are missing or repeat,
 * as when each file counts from 0, the frames keep the order of the files and are renumbered.
 */
function putInOrder(variable: Variable): void {
  const { name = plainNames.time, attributes = {} } = variable.axes.time ?? {}
  const sorted = variable.frames.toSorted((one, other) => (one.time ?? 0) - (other.time ?? 0))
  const repeat = sorted.findIndex(({ time }, index) => time === undefined || time === sorted[index - 1]?.time)
  const calendar = Calendar.of(attributes)
  if (repeat >= 0 && calendar) {
    const files = new Set(sorted.slice(repeat - 1, repeat + 1).map(({ file }) => file))
    const date = calendar.format(sorted[repeat]!.time!)
    const message = `"${variable.name}" has two frames for ${date}, in ${[...files].join(' and ')}.`
    throw new WhetstoneError('bad_data', message, 'Remove one of them.')
  }
  variable.frames = repeat < 0 ? sorted : variable.frames.map((frame, time) => ({ ...frame, time }))
  variable.axes.time = {
    name,
    attributes: repeat < 0 ? attributes : {},
    values: variable.frames.map(({ time }) => time!),
  }
}

/** Runs `work` unless the variable already has a fault, and stores a `WhetstoneError` from it as the fault. */
function recordingFault(variable: Variable, work: () => void): void {
  try {
    if (!variable.fault) work()
  } catch (error) {
    if (!(error instanceof WhetstoneError)) throw error
    variable.fault = error
  }
}

async function scan(
  path: string,
  files: string[],
  axes: AxisRole[] | undefined,
  work: WorkContext,
): Promise<Catalogue> {
  const found = new Map<string, Variable>()
  for await (const { name: where, file } of eachFile(path, work, files)) {
    for (const array of dataArrays(file)) {
      const { name, shape } = array
      const roles = axes?.length === shape.length ? axes : rolesOf(file, array)
      const isFlag = 'flag_meanings' in array.attributes
      if (!found.has(name))
        found.set(name, { name, shape, roles, isFlag, attributes: descriptiveAttributes(array), axes: {}, frames: [] })
      recordingFault(found.get(name)!, () => addFile(found.get(name)!, where, file, array, roles))
    }
  }
  // If some variables have a time axis, those without one are static fields such as land masks, and are dropped.
  const hasTime = ({ roles }: Variable) => roles?.includes('time') ?? false
  const all = [...found.values()]
  const variables = all.some(hasTime) ? all.filter((variable) => hasTime(variable) || !variable.roles) : all
  for (const variable of variables) if (variable.roles) recordingFault(variable, () => putInOrder(variable))
  return { path, files: files.length, isFolder: files[0] !== path, variables }
}

let cached: { key: string; catalogue: Catalogue } | undefined

/**
 * Returns the catalogue of a path. The last result is cached until a file changes, since the map in the app requests
 * one frame after another.
 */
export async function catalogueOf(
  path: string,
  axes: AxisRole[] | undefined,
  work: WorkContext = {},
): Promise<Catalogue> {
  if (axes && (new Set(axes).size < axes.length || !axes.includes('width'))) {
    throw new WhetstoneError(
      'bad_recipe',
      'The axes have to include `width`, and none may come twice.',
      'Correct `axes`.',
    )
  }
  const files = await listArrayFiles(path)
  const stamps = await Promise.all(
    files.map(async (file) => stat(file).then(({ size, ctimeMs }) => [file, size, ctimeMs])),
  )
  const key = JSON.stringify([path, axes, stamps])
  if (cached?.key !== key) cached = { key, catalogue: await scan(path, files, axes, work) }
  return cached.catalogue
}
