import { TaskRow } from '../contract/dataset'
import type { Database } from './database'

export interface StoredTask {
  /** The task's number within its run, counted from 1. */
  task: number
  held_out: boolean
  content: TaskRow
}

export function insertTasks(db: Database, run: string, tasks: readonly StoredTask[]): void {
  const insert = db.prepare('INSERT INTO tasks VALUES (?, ?, ?, ?)')
  for (const { task, held_out, content } of tasks) insert.run(run, task, Number(held_out), JSON.stringify(content))
}

export function listTasks(db: Database, run: string): StoredTask[] {
  const query = 'SELECT task, held_out, content FROM tasks WHERE run = ? ORDER BY task'
  const rows = db.prepare<[string], { task: number; held_out: number; content: string }>(query).all(run)
  return rows.map(({ task, held_out, content }) => ({
    task,
    held_out: held_out === 1,
    content: TaskRow.parse(JSON.parse(content)),
  }))
}
