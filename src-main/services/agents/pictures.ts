/** What a host does about the pictures of an agent's tasks and episodes. */
import { join } from 'node:path'
import type { ChatRow, Message, PairRow } from '../../contract/dataset'
import { isBuiltIn } from '../../contract/environments'
import { type Picture, withContentParts } from '../../contract/picture'
import type { Recipe } from '../../contract/recipe'
import { pathOfPicture } from '../../formats/picture-folder'
import type { Home } from '../../runtime/home'

/** Whether the environment may show pictures of its own. */
export const mayShowPictures = ({ environment }: Recipe) => environment === 'mcp' || !isBuiltIn(environment)

/** Rewrites the messages of chat rows or pairs for a data file, which names each picture by where it is now. */
export function* savedRows(home: Home, rows: Iterable<ChatRow | PairRow>): Generator<object> {
  const found = (picture: Picture) => ({ ...picture, path: pathOfPicture(picture, join(home.pictures, 'files')) })
  const saved = (message: Message) => withContentParts({ ...message, pictures: message.pictures?.map(found) })
  for (const row of rows) {
    yield 'messages' in row ? { ...row, messages: row.messages.map(saved) } : { ...row, prompt: row.prompt.map(saved) }
  }
}
