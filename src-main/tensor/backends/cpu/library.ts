/** Chooses and loads the build of the kernels that this CPU runs fastest. */
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import koffi from 'koffi'
import { WhetstoneError } from '../../../contract/errors'
import type { KernelChoice } from '../../../contract/recipe'
import type { Problem } from '../../../contract/system'
import { installedPath } from '../../../formats/installation'
import type { Pointer } from '../../ggml/functions'
import { loadLibraries, loadLibrary } from '../../ggml/libraries'

/** The kernels, each exported from the library as `whetstone_<name>`. */
const entryPoints = [
  'project',
  'project_backward',
  'add_outer_product',
  'rms_norm',
  'rms_norm_backward',
  'gate',
  'gate_backward',
  'log_probabilities',
  'logit_gradients',
  'attention',
  'attention_backward',
  'cached_attention',
  'convolve',
  'convolve_backward',
  'delta_rule',
  'delta_rule_backward',
  'cached_delta_rule',
  'matrix_product',
  'gelu',
  'gelu_backward',
  'frozen_linear',
  'layer_norm',
  'full_attention',
  'squared_norms',
  'adamw',
] as const
export type Kernels = { name: string } & Record<(typeof entryPoints)[number], Pointer>

const avx2 = ['AVX2', 'FMA', 'F16C']
/** The CPU features that each build from `scripts/build-kernels.js` requires. The fastest build comes first. */
const builds = {
  // ggml names only AMX's 8-bit products. Every CPU that has those has the bf16 ones too.
  'amx-bf16': [...avx2, 'AVX512', 'AVX512_BF16', 'AMX_INT8'],
  'avx512-bf16': [...avx2, 'AVX512', 'AVX512_VNNI', 'AVX512_BF16'],
  'avx512-vnni': [...avx2, 'AVX512', 'AVX512_VNNI'],
  avx512: [...avx2, 'AVX512'],
  'avx2-vnni': [...avx2, 'AVX_VNNI'],
  avx2,
  neon: ['NEON', 'ARM_FMA'],
}

/** The builds that can multiply in 8 bits, as `kernels/bytes.h` decides. */
export const BYTE_BUILDS = ['avx512-bf16', 'avx512-vnni', 'avx2-vnni', 'avx2']

export function runnableBuilds(features: ReadonlySet<string>): string[] {
  return Object.entries(builds)
    .filter(([, needs]) => needs.every((feature) => features.has(feature)))
    .map(([name]) => name)
}

export function builtPath(name: string, folder = installedPath('out', 'kernels')): string {
  return join(folder, name + koffi.extension)
}

/** Returns undefined if the operating system does not let this build run. */
export function loadKernels(name: string, path: string): Kernels | undefined {
  const library = loadLibrary(path)
  const typeTraits: unknown = loadLibraries('cpu').base.symbol('ggml_get_type_traits')
  if (!library.func('bool whetstone_start(void *)')(typeTraits)) return undefined
  const addresses = entryPoints.map((entry) => [entry, koffi.address(library.symbol(`whetstone_${entry}`))])
  return { name, ...Object.fromEntries(addresses) } as Kernels
}

/**
 * Loads the kernels for `choice`. If no `library` is returned, the caller takes the portable path. `problem` is set
 * when this CPU could run the kernels but they have not been built.
 */
export function chooseKernels(
  choice: KernelChoice,
  features: ReadonlySet<string>,
  folder?: string,
): { library?: Kernels; problem?: Problem } {
  if (choice === 'portable') return {}
  const runnable = runnableBuilds(features).filter((name) => choice === 'auto' || name === choice)
  if (runnable.length === 0) {
    if (choice === 'auto') return {}
    throw new WhetstoneError('device_unavailable', `This CPU cannot run the ${choice} kernels.`, 'Set kernels to auto.')
  }
  for (const name of runnable) {
    const path = builtPath(name, folder)
    const library = existsSync(path) && loadKernels(name, path)
    if (library) return { library }
  }

  const hint = 'Install a C compiler (GCC or Clang) and run `npm run build`.'
  if (choice !== 'auto') throw new WhetstoneError('missing_component', `The ${choice} kernels are not built.`, hint)
  return {
    problem: { message: 'The fast CPU kernels are not built, so training takes the slower portable path.', hint },
  }
}
