/** Rounded as a stored reference is, so that an unchanged policy gives a ratio of exactly 1. */
export const total = (values: Float32Array) => Math.fround(values.reduce((sum, value) => sum + value, 0))

export const sigmoid = (x: number) => 1 / (1 + Math.exp(-x))
