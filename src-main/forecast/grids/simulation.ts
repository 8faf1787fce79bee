/**
 * Generates the built-in dataset: decaying 2-D turbulence that advects a tracer, in a periodic square. The solver is
 * pseudo-spectral, with two-thirds dealiasing and a third-order Runge–Kutta step. Vorticity and tracer obey the same
 * equation, so they are stored as the real and imaginary parts of one complex field.
 */
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import FFT from 'fft.js'
import { NetcdfWriter } from '../../formats/arrays/netcdf3-writer'
import { Random } from '../../formats/random'
import type { WorkContext } from './catalogue'

export const SIDE = 64
const CELLS = SIDE * SIDE
const RUNS = 20
const FRAMES = 24
const STEPS_IN_FRAME = 6
const TIME_STEP = 0.04
export const VISCOSITY = 8e-3

/** A SIDE × SIDE complex field, with the real and imaginary parts interleaved. */
type Field = Float64Array

const fft = new FFT(SIDE)
const wavenumber = (index: number) => (index < SIDE / 2 ? index : index - SIDE)
const kx = Float64Array.from({ length: CELLS }, (_, at) => wavenumber(at % SIDE))
const ky = Float64Array.from({ length: CELLS }, (_, at) => wavenumber(Math.floor(at / SIDE)))
const k2 = kx.map((x, at) => x ** 2 + ky[at]! ** 2)
/** For each wavevector k, the index of −k. */
const mirror = Int32Array.from(kx, (x, at) => ((SIDE - ky[at]!) % SIDE) * SIDE + ((SIDE - x) % SIDE))

/** A 2-D FFT, or its inverse. */
export function transform(field: Field, direction: 'transform' | 'inverseTransform'): Field {
  const line = new Float64Array(2 * SIDE)
  const rowsToColumns = (from: Field) => {
    const to = new Float64Array(2 * CELLS)
    for (let row = 0; row < SIDE; row++) {
      fft[direction](line, from.subarray(2 * SIDE * row, 2 * SIDE * (row + 1)))
      for (let at = 0; at < 2 * SIDE; at++) to[(at >> 1) * 2 * SIDE + 2 * row + (at & 1)] = line[at]!
    }
    return to
  }
  return rowsToColumns(rowsToColumns(field))
}

/** Returns the time derivative of a spectrum, from advection and diffusion. */
function timeDerivative(spectrum: Field): Field {
  const [alongX, alongY, velocity] = [0, 1, 2].map(() => new Float64Array(2 * CELLS)) as [Field, Field, Field]
  for (let at = 1; at < CELLS; at++) {
    const [real, imaginary, x, y] = [spectrum[2 * at]!, spectrum[2 * at + 1]!, kx[at]!, ky[at]!]
    alongX[2 * at] = -x * imaginary
    alongX[2 * at + 1] = x * real
    alongY[2 * at] = -y * imaginary
    alongY[2 * at + 1] = y * real
    // The stream function is the vorticity over k², and u + iv is (kx + i·ky) times that.
    const streamReal = (real + spectrum[2 * mirror[at]!]!) / 2 / k2[at]!
    const streamImaginary = (imaginary - spectrum[2 * mirror[at]! + 1]!) / 2 / k2[at]!
    velocity[2 * at] = x * streamReal - y * streamImaginary
    velocity[2 * at + 1] = x * streamImaginary + y * streamReal
  }
  const [dx, dy, uv] = [alongX, alongY, velocity].map((each) => transform(each, 'inverseTransform')) as [
    Field,
    Field,
    Field,
  ]
  for (let at = 0; at < 2 * CELLS; at++) dx[at] = uv[at & ~1]! * dx[at]! + uv[at | 1]! * dy[at]!
  const result = transform(dx, 'transform')
  for (let at = 0; at < 2 * CELLS; at++) {
    const isKept = 3 * Math.max(Math.abs(kx[at >> 1]!), Math.abs(ky[at >> 1]!)) < SIDE
    result[at] = (isKept ? -result[at]! : 0) - VISCOSITY * k2[at >> 1]! * spectrum[at]!
  }
  return result
}

/** Advances a spectrum by one Runge–Kutta step of length `time`. */
export function advance(spectrum: Field, time = TIME_STEP): Field {
  return [3, 2, 1].reduce((guess, part) => {
    const next = timeDerivative(guess)
    for (let at = 0; at < next.length; at++) next[at] = spectrum[at]! + (time / part) * next[at]!
    return next
  }, spectrum)
}

/** Returns the spectrum of a smooth random field, with a root mean square of 1.5 in both vorticity and tracer. */
export function initialState(run: number): Field {
  const random = new Random(0, 'simulation', run)
  const spectrum = new Float64Array(2 * CELLS).map((_, at) =>
    at < 2 ? 0 : (random.next() - 0.5) * Math.exp(-k2[at >> 1]! / 14),
  )
  const size = Math.sqrt(spectrum.reduce((total, value) => total + value ** 2, 0) / 2) / CELLS
  return spectrum.map((value) => (1.5 * value) / size)
}

export async function simulate(out: string, { signal, report }: WorkContext): Promise<void> {
  const coordinate = (name: string, length: number, step: number) => {
    const values = Array.from({ length }, (_, index) => index * step)
    return { name, type: 'f8' as const, axes: [{ name, length }], attributes: {}, values }
  }
  const spacing = (2 * Math.PI) / SIDE
  const coordinates = [
    coordinate('sample', RUNS, 1),
    coordinate('time', FRAMES, 1),
    coordinate('y', SIDE, spacing),
    coordinate('x', SIDE, spacing),
  ]
  const axes = coordinates.flatMap((each) => each.axes)
  const fields = Object.entries({ vorticity: 'Vorticity', tracer: 'Tracer' })
  const variables = fields.map(([name, long_name]) => ({ name, type: 'f4' as const, axes, attributes: { long_name } }))
  using writer = new NetcdfWriter(out, [...coordinates, ...variables], {
    title: 'Decaying 2-D turbulence that carries a tracer',
  })

  for (let run = 0; run < RUNS; run++) {
    let spectrum = initialState(run)
    for (let frame = 0; frame < FRAMES; frame++) {
      const [done, field] = [run * FRAMES + frame, transform(spectrum, 'inverseTransform')]
      fields.forEach(([name], part) =>
        writer.write(
          name,
          done * CELLS,
          field.filter((_, at) => at % 2 === part),
        ),
      )
      report?.({ label: 'Simulating the flow', done, total: RUNS * FRAMES, unit: 'frames' })
      await yieldToEventLoop(undefined, { signal })
      for (let step = 0; step < STEPS_IN_FRAME; step++) spectrum = advance(spectrum)
    }
  }
}
