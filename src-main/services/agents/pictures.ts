/** What a host does about the pictures of an agent's tasks and episodes. */
import { join } from 'node:path'
import type { ChatRow, Message, PairRow } from '../../contract/dataset'
import { isBuiltIn } from '../../contract/environments'
import { partsOf } from '../../contract/picture'
import type { Recipe } from '../../contract/recipe'
import { pathOfPicture } from '../../formats/picture-folder'
import type { Home } from '../../runtime/home'

/** Whether the environment may show pictures of its own. */
export const mayShowPictures = ({ environment }: Recipe) => environment === 'mcp' || !isBuiltIn(environment)

/** A message as it is written to a data file: if it has pictures, in OpenAI's content parts, which name their files. */
function savedMessage({ pictures, ...message }: Message, folder: string) {
  if (!pictures?.length) return message
  const content = partsOf({ ...message, pictures }).map((part) =>
    typeof part === 'string'
      ? { type: 'text', text: part }
      : { type: 'image_url', image_url: { url: pathOfPicture(part, folder) } },
  )
  return { ...message, content }
}

/** Rewrites the messages of chat rows or pairs for a data file. */
export function* savedRows(home: Home, rows: Iterable<ChatRow | PairRow>): Generator<object> {
  const saved = (messages: Message[]) => messages.map((message) => savedMessage(message, join(home.pictures, 'files')))
  for (const row of rows) {
    if ('messages' in row) yield { ...row, messages: saved(row.messages) }
    else yield { ...row, prompt: saved(row.prompt) }
  }
}
