/** An installed package may have been built on another system, and installed without running scripts. */
import { buildKernels, hasKernels } from '../build-kernels.js'
import { prepare, root } from './index.js'
import { ensureSqlite } from './install.js'

/** Builds any native parts that are missing. */
export async function buildNativeParts() {
  await ensureSqlite(root)
  // Ignore a failure: without the kernels, a run warns about it and uses the portable backend.
  if (!hasKernels()) await buildKernels().catch(() => {})
}

/** Readies the package for a program that imports it. A failure is thrown, since that program is not ours to end. */
export const prepareLibrary = () => prepare(buildNativeParts)
