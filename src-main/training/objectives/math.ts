/** Sums and rounds to f32, as the reference cache does, so that an unchanged policy has a log-ratio of exactly 0. */
export const sumAsFloat32 = (values: Float32Array) => Math.fround(values.reduce((sum, value) => sum + value, 0))

export const sigmoid = (x: number) => 1 / (1 + Math.exp(-x))

/** −log σ(−x), without overflow. */
export const softplus = (x: number) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)))
