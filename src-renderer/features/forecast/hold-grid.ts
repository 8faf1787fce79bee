/** Tells the host which grid the wizard's draft shows, so that it keeps that upload and deletes those left behind. */
import { z } from 'zod'
import { call, connection } from '../../api/connection'
import { SavedStore } from '../../api/saved-store'
import { draft } from '../wizard/draft'

/** Each browser has a draft of its own, which the host knows by this id. */
const draftId = new SavedStore('whetstone.draft-id', z.string(), crypto.getRandomValues(new Uint32Array(2)).join('-'))
draftId.set(draftId.get())

let held: string | null | undefined
let sending: Promise<unknown> = Promise.resolve()

function hold(): void {
  const path = draft.get().grid?.path ?? null
  if (connection.get() !== 'open' || path === held) return
  held = path
  // The calls go one at a time, so that the last one counts. After a failure, the next change sends the path again.
  sending = sending.then(() => call('grids.hold', { draft: draftId.get(), path })).catch(() => (held = undefined))
}

draft.subscribe(hold)
connection.subscribe(hold)
hold()
