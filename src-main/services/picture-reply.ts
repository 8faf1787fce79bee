/** A chat's reply to a conversation that has pictures. node-llama-cpp takes no embeddings, so a completer writes it. */
import type { ChatDelta, ChatReply } from '../contract/chat'
import type { CallOptions, Input } from '../contract/protocol'
import type { Recipe } from '../contract/recipe'
import type { CompletionDelta } from '../contract/workers/completer'
import type { samplerCalls } from '../contract/workers/sampler'
import type { WorkerOf } from '../runtime/supervisor'
import { THINK } from '../tokenization/reasoning'

/** As in a chat without pictures. */
const TOP_P = 0.95

/** It takes and gives what a sampler's `reply` does: reasoning is in `<think>` tags, and cancelling keeps the text. */
export async function replyAboutPictures(
  completer: WorkerOf<'completer'>,
  { messages, ...settings }: Input<typeof samplerCalls.reply> & Partial<Pick<Recipe, 'device' | 'kernels'>>,
  { signal, onUpdate }: CallOptions<ChatDelta>,
): Promise<ChatReply> {
  let [text, isReasoning] = ['', false]
  function show(piece: string, inReasoning: boolean): void {
    const tag = inReasoning ? THINK.open + THINK.spacing[0] : THINK.spacing[1] + THINK.close + THINK.spacing[2]
    const added = (inReasoning === isReasoning ? '' : tag) + piece
    ;[text, isReasoning] = [text + added, inReasoning]
    if (added !== '') onUpdate?.({ text: added })
  }
  function showDelta(delta: CompletionDelta): void {
    if (delta.reasoning !== '') show(delta.reasoning, true)
    if (delta.text !== '') show(delta.text, false)
  }
  try {
    const request = { ...settings, prompt: { messages }, top_p: TOP_P, stream: true }
    const { finish_reason } = await completer.call('complete', request, { signal, onUpdate: showDelta })
    if (finish_reason !== 'length') show('', false)
    return { text, stopped: finish_reason !== 'length' }
  } catch (error) {
    if (signal?.aborted) return { text, stopped: false }
    throw error
  }
}
