/**
 * The lowest frequencies of a 2-D real DFT, as real matrices. With few modes, matrix products are faster than an FFT,
 * and they work on a grid of any size.
 */
import { keptModes } from '../contract/forecaster'

interface Matrix {
  values: Float32Array
  shape: [number, number]
}

export interface Fourier {
  height: number
  width: number
  /**
   * How many 2-D frequencies are kept. They are ordered by vertical frequency, from the most negative up, and then by
   * horizontal frequency.
   */
  modes: number
  /**
   * The DFT along the width, between a row of cells and its frequencies from 0 up. All the real parts come first, and
   * then the imaginary parts.
   */
  alongWidth: Record<'forward' | 'inverse', Matrix>
  /** The DFT along the height, between the layouts [height, real or imaginary] and [real or imaginary, frequency]. */
  alongHeight: Record<'forward' | 'inverse', Matrix>
}

function matrix(rows: number, columns: number, at: (row: number, column: number) => number): Matrix {
  const values = new Float32Array(rows * columns).map((_, index) => at(Math.floor(index / columns), index % columns))
  return { values, shape: [rows, columns] }
}

/**
 * One entry of the 2 × 2 real matrix that multiplies a complex number by e^(−2πi·turns). `from` is the part of the
 * input and `to` the part of the output, with 0 for real and 1 for imaginary.
 */
function twiddle(turns: number, to: number, from: number): number {
  return to === from ? Math.cos(2 * Math.PI * turns) : (from - to) * Math.sin(2 * Math.PI * turns)
}

export function fourierFor(height: number, width: number, modes: number): Fourier {
  const [modesY, modesX] = keptModes(height, width, modes)
  const alongWidth = (row: number, x: number) => twiddle(((row % modesX) * x) / width, Math.floor(row / modesX), 0)
  const alongHeight = (row: number, column: number) =>
    twiddle((((row % modesY) - (modesY >> 1)) * (column >> 1)) / height, Math.floor(row / modesY), column & 1)
  // By Hermitian symmetry each frequency also stands for its negative, so all but 0 and Nyquist count twice.
  const copies = (row: number) => ((2 * (row % modesX)) % width === 0 ? 1 : 2)
  return {
    ...{ height, width, modes: modesY * modesX },
    alongWidth: {
      forward: matrix(2 * modesX, width, (row, x) => alongWidth(row, x) / width),
      inverse: matrix(width, 2 * modesX, (x, row) => copies(row) * alongWidth(row, x)),
    },
    alongHeight: {
      forward: matrix(2 * modesY, 2 * height, (row, column) => alongHeight(row, column) / height),
      inverse: matrix(2 * height, 2 * modesY, (column, row) => alongHeight(row, column)),
    },
  }
}
