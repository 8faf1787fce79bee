/** The lowest frequencies of a 2-D real DFT, as real matrices. With few modes that beats an FFT, on a grid of any size. */
import { keptModes } from '../contract/forecaster'

interface Matrix {
  values: Float32Array
  shape: [number, number]
}

export interface Fourier {
  height: number
  width: number
  /** How many frequencies are kept, with the vertical ones outermost and rising from the most negative. */
  modes: number
  /** Between a row of cells and its frequencies from 0 up, all the real parts first. */
  across: Record<'forward' | 'inverse', Matrix>
  /** Between [height, real or imaginary] and [real or imaginary, frequency]. */
  down: Record<'forward' | 'inverse', Matrix>
}

function matrix(rows: number, columns: number, at: (row: number, column: number) => number): Matrix {
  const values = new Float32Array(rows * columns).map((_, index) => at(Math.floor(index / columns), index % columns))
  return { values, shape: [rows, columns] }
}

/** Multiplying by e^(−iθ) takes part `from` of a number to part `to` by this factor. 0 is real, and 1 imaginary. */
function turn(turns: number, to: number, from: number): number {
  return to === from ? Math.cos(2 * Math.PI * turns) : (from - to) * Math.sin(2 * Math.PI * turns)
}

export function fourierFor(height: number, width: number, modes: number): Fourier {
  const [tall, wide] = keptModes(height, width, modes)
  const across = (row: number, x: number) => turn(((row % wide) * x) / width, Math.floor(row / wide), 0)
  const down = (row: number, column: number) =>
    turn((((row % tall) - (tall >> 1)) * (column >> 1)) / height, Math.floor(row / tall), column & 1)
  // Each frequency also stands for its mirror image, apart from those that are their own.
  const copies = (row: number) => ((2 * (row % wide)) % width === 0 ? 1 : 2)
  return {
    ...{ height, width, modes: tall * wide },
    across: {
      forward: matrix(2 * wide, width, (row, x) => across(row, x) / width),
      inverse: matrix(width, 2 * wide, (x, row) => copies(row) * across(row, x)),
    },
    down: {
      forward: matrix(2 * tall, 2 * height, (row, column) => down(row, column) / height),
      inverse: matrix(2 * height, 2 * tall, (column, row) => down(row, column)),
    },
  }
}
