/** What a prompt with pictures needs before a target can answer it: a picture encoder, and a question. */
import type { Message } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { PICTURE_QUESTION, picturesIn, questionAbout, withoutPictureMarks } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Prompt } from '../../contract/task'
import type { Context } from '../../runtime/context'
import { requireMmproj } from '../models/resolve'
import type { Target } from '../targets'

export const hasPictures = ({ messages }: Prompt) => picturesIn(messages).length > 0

/** Returns the target with its model's mmproj file. It throws if the model reads only text, or `raw` text is asked for. */
export async function withEncoder<Given extends Target>(
  context: Context,
  target: Given,
  { raw, ...call }: CallContext<Progress> & { raw: boolean },
): Promise<Given> {
  if (raw) {
    const message = 'Plain text that is continued with no chat template has no place for a picture.'
    throw new WhetstoneError('bad_request', message, 'Leave the picture out, or use a run or a model that chats.')
  }
  return target.model.mmproj ? target : { ...target, model: await requireMmproj(context, target.model, call) }
}

/** What most of these training rows ask about their pictures, with the pictures' marks. */
export function usualQuestionIn(rows: Prompt[]): string | undefined {
  const asked = rows.flatMap(({ messages }) => messages.find(({ pictures }) => pictures?.length)?.content ?? [])
  const rowsAsking = new Map<string, number>()
  for (const question of asked) rowsAsking.set(question, (rowsAsking.get(question) ?? 0) + 1)
  return asked.find((question) => rowsAsking.get(question)! > Math.max(1, asked.length / 2))
}

/** Gives the `usual` question, or else the one that training would, to each message with pictures and no text. */
export function withQuestion(messages: Message[], usual: string | undefined): Message[] {
  const question = usual ?? (messages[0]?.role === 'system' ? '' : PICTURE_QUESTION)
  return messages.map((message) => {
    const { role, content, pictures = [] } = message
    if (role !== 'user' || pictures.length === 0 || withoutPictureMarks(content) !== '') return message
    return { ...message, content: questionAbout(question, pictures.length) }
  })
}
