/** M-RoPE's sections: how many of RoPE's pairs turn by a token's time, by its row and by its column. */
import { z } from 'zod'
import type { Gguf } from '../../../formats/gguf'
import type { Sections } from '../../../tensor/ggml/nodes'
import { parse, unsupported } from '../../convert/folder'
import { i32, type Plan } from '../../convert/plan'
import type { Rotation } from '../../layers/rotation'
import { damaged, UnsupportedFeature } from '../../layers/settings'

/** In radians for each token. A pair that is slower than this hardly turns within a context. */
const NEGLIGIBLE_FREQUENCY = 1e-5

/**
 * Whether llama.cpp and transformers agree on these sections. Interleaving can leave a pair to none of the three, which
 * transformers turns by the time and llama.cpp does not turn at all. Qwen3-VL leaves only two of its slowest pairs so.
 */
function isComputable({ order, counts }: Sections, { dimensions, base }: Pick<Rotation, 'dimensions' | 'base'>) {
  const [pairs, total] = [dimensions / 2, counts.reduce((sum, count) => sum + count, 0)]
  if (total !== pairs || counts.some((count, axis) => count < 0 || (axis > 2 && count > 0))) return false
  const isTurned = (pair: number) => order === 'consecutive' || pair < 3 * (counts[pair % 3] ?? 0)
  return Array.from({ length: pairs }).every(
    (_, pair) => isTurned(pair) || base ** (-pair / pairs) < NEGLIGIBLE_FREQUENCY,
  )
}

export function readSections(gguf: Gguf, rotation: Rotation, order: Sections['order']): Sections {
  const key = `${gguf.string('general.architecture')}.rope.dimension_sections`
  const stated = gguf.numbers(key)
  if (!stated) throw damaged(gguf, `its ${key} is missing`)
  const sections = { order, counts: [...stated] }
  if (!isComputable(sections, rotation)) throw new UnsupportedFeature(`the RoPE sections ${stated.join(', ')}`)
  return sections
}

const Rope = z.object({ mrope_section: z.array(z.int32().min(0)).length(3).optional() })
const Config = z.object({ rope_parameters: Rope.nullish(), rope_scaling: Rope.nullish() })

/** Adds the sections of config.json to a decoder's plan. `usual` has transformers' default counts. */
export function withSections(plan: Plan, fields: object, usual: Sections): Plan {
  const config = parse('config.json', Config, fields)
  const counts = config.rope_scaling?.mrope_section ?? config.rope_parameters?.mrope_section ?? usual.counts
  const prefix = `${String(plan.metadata['general.architecture']!.value)}.rope`
  const setting = (key: string) => Number(plan.metadata[`${prefix}.${key}`]!.value)
  if (!isComputable({ ...usual, counts }, { dimensions: setting('dimension_count'), base: setting('freq_base') }))
    throw unsupported(`its mrope_section is ${counts.join(', ')}`)
  return { ...plan, metadata: { ...plan.metadata, [`${prefix}.dimension_sections`]: i32([...counts, 0]) } }
}
