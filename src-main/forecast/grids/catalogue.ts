/** What a file or a folder holds, from its headers and coordinates alone. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { setImmediate as turn } from 'node:timers/promises'
import { WhetstoneError } from '../../contract/errors'
import type { AxisRole } from '../../contract/forecast-recipe'
import type { Attributes, Axis } from '../../contract/grid'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { ArrayFile, StoredArray } from '../../formats/arrays/array-file'
import { listArrayFiles } from '../../formats/arrays/folder'
import { openArrays } from '../../formats/arrays/open'
import { Calendar, isDated, readTimeUnits } from './calendar'
import { coordinateOf, dataArrays, loneDate, meaningOf, readWhole, type Roles, rolesOf } from './conventions'

const MAX_AXIS_LENGTH = 2 ** 22
/** In seconds, about three million years. */
const LATEST_MOMENT = 1e14
const plainNames = { sample: 'sample', time: 'time', channel: 'channel', height: 'y', width: 'x' }

export interface Variable {
  name: string
  attributes: Attributes
  /** In the first file that has it. */
  shape: number[]
  /** Undefined when they cannot be told. */
  roles: Roles | undefined
  isFlag: boolean
  /** The time axis has the times of `frames`. */
  axes: Partial<Record<AxisRole, Axis>>
  /** Where each frame is, in order of time. */
  frames: { file: string; index: number; time: number | undefined }[]
  /** Why it cannot be used. It matters only if it is chosen. */
  fault?: WhetstoneError
}

export interface Catalogue {
  path: string
  files: number
  isFolder: boolean
  variables: Variable[]
}

export type Work = Partial<CallContext<Progress>>

/** Opens each file in turn. */
export async function* eachFile(path: string, { signal, report }: Work, files?: string[]) {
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
    await turn(undefined, { signal })
    using file = await openArrays(name)
    yield { name, file }
  }
}

function readAxis(path: string, name: string, length: number, coordinate: StoredArray | undefined): Axis {
  if (length > MAX_AXIS_LENGTH) {
    const message = `The axis "${name}" of ${path} is longer than the limit of ${MAX_AXIS_LENGTH.toLocaleString('en')}.`
    throw new WhetstoneError('limit_exceeded', message, 'Save a part of it to a new file.')
  }
  const attributes = meaningOf(coordinate)
  if (/^\w+ as %/.test(attributes.units ?? '')) {
    throw new WhetstoneError(
      'bad_data',
      `${path} writes its dates as digits, in "${attributes.units}".`,
      'Give it a relative axis of time, with `cdo -r copy`.',
    )
  }
  let values = coordinate ? [...readWhole(coordinate)] : Array.from({ length }, (_, index) => index)
  if (isDated(attributes.units) && values.every((value) => Math.abs(value) < 1e20)) {
    const isHuge = /^(month|year)/i.test(attributes.units) && values.some((value) => Math.abs(value) > 1e6)
    values = isHuge ? [NaN] : values.map(readTimeUnits(attributes.units, new Calendar(attributes.calendar)).decode)
  }
  if (values.every((value) => Math.abs(value) < (isDated(attributes.units) ? LATEST_MOMENT : Infinity)))
    return { name, attributes, values }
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
  const date = axes.time ? undefined : loneDate(file)
  return { time: date && readAxis(path, date.name, 1, date), ...axes }
}

/** Coordinates may have been stored in f32 in one file, and in f64 in another. */
export function isSameAxis(one: number[] = [], other: number[] = []): boolean {
  const slack = 1e-3 * Math.abs((one[1] ?? one[0]!) - one[0]!)
  return (
    one.length === other.length &&
    one.every((value, index) => Math.abs(value - other[index]!) <= slack + 1e-6 * Math.abs(value))
  )
}

const calendarOf = (axis: Axis | undefined) =>
  isDated(axis?.attributes.units) &&
  new Calendar(axis.attributes.calendar).name.replace('proleptic_gregorian', 'standard')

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
  if (meaningOf(array).units !== variable.attributes.units) throw differs('units')
  if (calendarOf(axes.time) !== calendarOf(variable.axes.time)) throw differs('kinds of time')
  for (const [index, time] of (axes.time?.values ?? [undefined]).entries())
    variable.frames.push({ file: path, index, time })
}

/** Frames go by their dates. Other times that repeat, as when each file counts from 0, give way to the order of the files. */
function putInOrder(variable: Variable): void {
  const { name = plainNames.time, attributes = {} } = variable.axes.time ?? {}
  const sorted = variable.frames.toSorted((one, other) => (one.time ?? 0) - (other.time ?? 0))
  const repeat = sorted.findIndex(({ time }, index) => time === undefined || time === sorted[index - 1]?.time)
  if (repeat >= 0 && isDated(attributes.units)) {
    const files = new Set(sorted.slice(repeat - 1, repeat + 1).map(({ file }) => file))
    const date = new Calendar(attributes.calendar).format(sorted[repeat]!.time!)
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

function noting(variable: Variable, work: () => void): void {
  try {
    if (!variable.fault) work()
  } catch (error) {
    if (!(error instanceof WhetstoneError)) throw error
    variable.fault = error
  }
}

async function scan(path: string, files: string[], axes: AxisRole[] | undefined, work: Work): Promise<Catalogue> {
  const found = new Map<string, Variable>()
  for await (const { name: where, file } of eachFile(path, work, files)) {
    for (const array of dataArrays(file)) {
      const { name, shape } = array
      const roles = axes?.length === shape.length ? axes : rolesOf(file, array)
      const isFlag = 'flag_meanings' in array.attributes
      if (!found.has(name))
        found.set(name, { name, shape, roles, isFlag, attributes: meaningOf(array), axes: {}, frames: [] })
      noting(found.get(name)!, () => addFile(found.get(name)!, where, file, array, roles))
    }
  }
  // Beside variables that change, one with no axis of time is a mask or the like.
  const hasTime = ({ roles }: Variable) => roles?.includes('time') ?? false
  const all = [...found.values()]
  const variables = all.some(hasTime) ? all.filter((variable) => hasTime(variable) || !variable.roles) : all
  for (const variable of variables) if (variable.roles) noting(variable, () => putInOrder(variable))
  return { path, files: files.length, isFolder: files[0] !== path, variables }
}

let latest: { key: string; catalogue: Catalogue } | undefined

/** The latest is kept until a file changes, since a map asks for one frame after another. */
export async function catalogueOf(path: string, axes: AxisRole[] | undefined, work: Work = {}): Promise<Catalogue> {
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
  if (latest?.key !== key) latest = { key, catalogue: await scan(path, files, axes, work) }
  return latest.catalogue
}
