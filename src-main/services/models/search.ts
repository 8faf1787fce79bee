/** Searches the hub, and judges from each result's metadata whether the model can be trained. */
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import type { Offer } from '../../contract/model'
import { HubClient } from '../../hub/client'
import { parseHubName } from '../../hub/source'
import {
  convertibleTypes,
  findHuggingFaceType,
  trainableArchitectures,
  wrapperTypes,
} from '../../models/families/registry'
import { visionFamilyOf } from '../../models/vision/plan-mmproj'
import { estimateFit, nearestInCatalogue } from './catalogue'

const MAX_RESULTS = 20

const total = z.number().positive().optional().catch(undefined)
const Quantization = z.object({ quant_method: z.string().optional() }).catch({})
const SearchResult = z.object({
  id: z.string(),
  gated: z.unknown().optional(),
  tags: z.array(z.string()).catch([]),
  gguf: z.object({ architecture: z.string().optional(), total }).optional().catch(undefined),
  safetensors: z.object({ total }).optional().catch(undefined),
  config: z
    .object({ model_type: z.string().optional(), quantization_config: Quantization.nullish() })
    .optional()
    .catch(undefined),
})

/** The reason that a listed model cannot be trained, or null if it can. */
function problemOf({ gguf, safetensors, config, tags }: z.infer<typeof SearchResult>): string | null {
  const other = (name = 'unknown') => `Its architecture is "${name.slice(0, 40)}".`
  // When a repository has both GGUF files and safetensors, Whetstone uses the safetensors.
  if (gguf && !(safetensors && config)) {
    // The hub describes one file of a repository. If that is an encoder, only the model's own header can tell.
    const { architecture } = gguf
    return architecture === 'clip' || trainableArchitectures.includes(architecture!) ? null : other(architecture)
  }
  if (tags.includes('peft')) return 'It is an adapter, not a whole model.'
  if (!safetensors) return 'It has neither a GGUF file nor safetensors.'
  if (![...convertibleTypes, ...wrapperTypes].includes(config?.model_type ?? '')) return other(config?.model_type)
  const { quantization_config: quantization, model_type = '' } = config ?? {}
  const readable = findHuggingFaceType(model_type)?.quantMethod
  const isQuantized = quantization && !(readable && quantization.quant_method === readable)
  return isQuantized || tags.includes('mlx') ? 'Its safetensors are already quantized.' : null
}

/** The hub does not say whether a GGUF repository has an mmproj, so that goes by its tag. */
function readsPictures({ gguf, safetensors, config, tags }: z.infer<typeof SearchResult>): boolean {
  if (safetensors && config) return visionFamilyOf(config.model_type ?? '') !== undefined
  // Any other architecture is also the decoder of vision models whose encoders cannot be run.
  return tags.includes('image-text-to-text') && /^(gemma3|qwen2vl|qwen3vl|qwen35)(moe)?$/.test(gguf?.architecture ?? '')
}

export async function searchHub(query: string, signal: AbortSignal, token: string | undefined): Promise<Offer[]> {
  const fields = Object.keys(SearchResult.shape).filter((field) => field !== 'id')
  const searchParams = new URLSearchParams({
    search: query,
    sort: 'downloads',
    direction: '-1',
    limit: String(MAX_RESULTS),
  })
  for (const field of fields) searchParams.append('expand', field)
  const answer = await new HubClient({ name: 'a search', revision: 'main' }, signal, token).getJson(
    `models?${searchParams.toString()}`,
  )
  if (!Array.isArray(answer))
    throw new WhetstoneError(
      'network',
      'The hub did not answer the search.',
      'Add the model by its name, as owner/name.',
    )

  return answer.slice(0, MAX_RESULTS).flatMap((item) => {
    const listed = SearchResult.safeParse(item).data
    if (!listed || parseHubName(listed.id)?.repository.name !== listed.id) return []
    const { id, gguf, safetensors, tags, gated } = listed
    const [parameters, problem] = [
      gguf?.architecture === 'clip' ? undefined : (gguf?.total ?? safetensors?.total),
      problemOf(listed),
    ]
    return {
      ...{
        source: id,
        name: id,
        place: gated ? 'Gated: it needs a token' : gguf ? 'GGUF' : 'Safetensors',
        parameters,
        problem,
      },
      licence: tags.find((tag) => tag.startsWith('license:'))?.slice('license:'.length),
      ...(parameters && estimateFit(parameters)),
      ...(!problem && readsPictures(listed) && { vision: true }),
      ...(problem && { nearest: nearestInCatalogue(`${id} ${problem}`, parameters) }),
    }
  })
}
