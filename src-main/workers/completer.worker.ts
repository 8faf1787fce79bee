/** Writes replies in batches, with one model and any number of its adapters. Calls may overlap. */
import { completerCalls } from '../contract/workers/completer'
import { Completer } from '../sampling/completion/completer'
import type { DeviceOptions } from '../tensor/device'
import { serve } from './serve'

let opened: { model: string; completer: Promise<Completer> } | undefined

async function completerFor({ model, ...options }: DeviceOptions & { model: string }): Promise<Completer> {
  const { model: held, completer } = (opened ??= { model, completer: Completer.open(model, options) })
  if (held !== model) throw new Error(`This worker holds ${held}, and cannot also hold ${model}.`)
  return completer.catch((error: unknown) => {
    if (opened?.completer === completer) opened = undefined
    throw error
  })
}

serve(completerCalls, {
  complete: async (request, { signal, report }) => (await completerFor(request)).complete(request, signal, report),

  async load(request) {
    const completer = await completerFor(request)
    const { contextLength, isExact } = completer
    return completer.withAdapter(request.adapter, () => ({ context_length: contextLength, exact: isExact }))
  },
})
