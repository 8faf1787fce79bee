/** Chooses which variables of a catalogue are forecast, and at which levels. */
import { closest } from 'fastest-levenshtein'
import { WhetstoneError } from '../../contract/errors'
import type { Channel } from '../../contract/grid'
import { elementCount } from '../../formats/ggml-types'
import { type Catalogue, isSameAxis, type Variable } from './catalogue'
import { usualRoles } from './conventions'

const MAX_CHANNELS = 1024

/** The roles of a variable's axes cannot be inferred. The error carries the variable, so that the app can ask. */
export class UnknownAxes extends WhetstoneError {
  readonly guess

  constructor(
    readonly variable: Variable,
    { path, isFolder }: Catalogue,
  ) {
    const usual = usualRoles(variable.shape.length, isFolder)
    super(
      'unknown_axes',
      `${path} does not say what each axis of "${variable.name}" is. Its shape is ${variable.shape.join(' × ')}.`,
      `Name each in \`axes\`, from sample, time, channel, height and width, such as ${usual.map((roles) => `\`[${roles.join(', ')}]\``).join(' or ')}.`,
    )
    this.guess = usual[0]!
  }
}

const sharesGrid = (one: Variable, other: Variable) =>
  (['sample', 'height', 'width'] as const).every((role) => isSameAxis(one.axes[role]?.values, other.axes[role]?.values))

function sharesTimes({ frames }: Variable, other: Variable): boolean {
  const tolerance = 1e-3 * Math.abs((frames[1]?.time ?? 0) - frames[0]!.time!)
  return (
    frames.length === other.frames.length &&
    frames.every(({ time }, index) => Math.abs(time! - other.frames[index]!.time!) <= tolerance)
  )
}

/** Whether two variables are both usable, and have the same grid and times. */
export function areCompatible(one: Variable, other: Variable): boolean {
  return [one, other].every(({ roles, fault }) => roles && !fault) && sharesGrid(one, other) && sharesTimes(one, other)
}

function check(variable: Variable, catalogue: Catalogue): Variable {
  if (variable.fault) throw variable.fault
  if (!variable.roles) throw new UnknownAxes(variable, catalogue)
  return variable
}

/**
 * Chooses the variables with these `names`. Without names, it chooses the group of compatible variables that has the
 * most values, and `left` names the others.
 */
export function chooseVariables(
  catalogue: Catalogue,
  names: string[] | undefined,
): { chosen: Variable[]; left: string[] } {
  const { path, variables } = catalogue
  if (variables.length === 0) {
    throw new WhetstoneError(
      'bad_data',
      `${path} has no array of numbers on a grid.`,
      'A forecaster needs values over space and time.',
    )
  }
  if (!names) {
    const size = (group: Variable[]) => group.reduce((total, { shape }) => total + elementCount(shape), 0)
    const groups: Variable[][] = []
    for (const variable of variables.filter(({ isFlag }) => !isFlag)) {
      const group = groups.find(([first]) => areCompatible(first!, variable))
      if (group) group.push(variable)
      else groups.push([variable])
    }
    const chosen = groups.sort((one, other) => size(other) - size(one))[0] ?? variables.slice(0, 1)
    check(chosen[0]!, catalogue)
    return { chosen, left: variables.filter((each) => !chosen.includes(each)).map(({ name }) => name) }
  }

  const chosen = [...new Set(names)].map((name) => {
    const found = variables.find((variable) => variable.name === name)
    if (found) return check(found, catalogue)
    const nearest = closest(
      name.slice(0, 64),
      variables.map((variable) => variable.name),
    )
    throw new WhetstoneError(
      'bad_data',
      `${path} has no variable "${name}" over space and time.`,
      `Did you mean "${nearest}"?`,
    )
  })
  const mismatched = chosen.find((each) => !sharesGrid(chosen[0]!, each) || !sharesTimes(chosen[0]!, each))
  if (!mismatched) return { chosen, left: [] }
  const message = `"${mismatched.name}" and "${chosen[0]!.name}" do not have the same ${sharesGrid(chosen[0]!, mismatched) ? 'times' : 'grid'}.`
  throw new WhetstoneError('bad_data', message, 'Leave one out, or interpolate it to match the other.')
}

/** The source of one channel of a frame: a variable, and an `index` along that variable's axis of levels. */
export interface Layer {
  variable: Variable
  index: number
  channel: Channel
}

/** Makes one layer for each level of each variable. With `depths`, only the level nearest to each depth is used. */
export function chooseLayers(variables: Variable[], depths: number[] | undefined): Layer[] {
  const layers = variables.flatMap((variable): Layer[] => {
    const { name, attributes, axes } = variable
    if (!axes.channel) return [{ variable, index: 0, channel: { name, variable: name, attributes, level: null } }]
    const { values, ...axis } = axes.channel
    const nearest = (depth: number) =>
      values.reduce((best, value, at) => (Math.abs(value - depth) < Math.abs(values[best]! - depth) ? at : best), 0)
    const indices = depths ? [...new Set(depths.map(nearest))].sort((a, b) => a - b) : [...values.keys()]
    return indices.map((index) => {
      const place = [Number(values[index]!.toPrecision(6)), axis.attributes.units ?? []].flat().join(' ')
      const level = { ...axis, value: values[index]! }
      return {
        variable,
        index,
        channel: { name: values.length > 1 ? `${name} at ${place}` : name, variable: name, attributes, level },
      }
    })
  })
  if (layers.length <= MAX_CHANNELS) return layers
  const message = `The data has ${layers.length} channels, and the limit is ${MAX_CHANNELS}.`
  throw new WhetstoneError('limit_exceeded', message, 'Choose fewer `variables` or `depths`, or check `axes`.')
}
