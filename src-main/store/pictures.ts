/** Finds out which runs depend on an mmproj. */
import type { Database } from './database'
import { listRunsUsing } from './models'
import { findOrigin } from './runs'

/** An SQL test of whether any of the messages at `path` in a JSON column has a picture. */
const hasPictures = (column: string, path: string) =>
  `EXISTS (SELECT 1 FROM json_each(${column}, '${path}') AS message
    WHERE json_array_length(message.value, '$.pictures') > 0)`

/** Whether the run's data had pictures or, for an agent, any of its tasks or anything that its environment has shown. */
export function hasSeenPictures(db: Database, run: string): boolean {
  const query = `SELECT json_extract(data, '$.pictures') > 0
    OR EXISTS (SELECT 1 FROM tasks WHERE tasks.run = runs.id AND ${hasPictures('tasks.content', '$.prompt')})
    OR EXISTS (SELECT 1 FROM episode_groups JOIN episodes ON episodes."group" = episode_groups.id
      WHERE episode_groups.run = runs.id AND ${hasPictures('episodes.opening', '$.messages')})
    OR EXISTS (SELECT 1 FROM episode_groups JOIN turns ON turns."group" = episode_groups.id
      WHERE episode_groups.run = runs.id AND (turns.pictures IS NOT NULL OR ${hasPictures('turns.replaced', '$')}))
    FROM runs WHERE id = ?`
  return db.prepare<[string], number | null>(query).pluck().get(run) === 1
}

/** The runs that need a model together with the mmproj of this hash. */
export function listRunsSeeing(db: Database, model: string, sha256: string): string[] {
  return listRunsUsing(db, model).filter((run) => findOrigin(db, run).mmproj === sha256 && hasSeenPictures(db, run))
}
