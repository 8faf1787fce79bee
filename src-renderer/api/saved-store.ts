import type { z } from 'zod'
import { Store } from './store'

function load<Value>(key: string, schema: z.ZodType<Value>, initial: Value): Value {
  try {
    return schema.parse(JSON.parse(localStorage.getItem(key) ?? ''))
  } catch {
    return initial
  }
}

/** A `Store` whose value is also kept in localStorage, so that it survives a reload and closing the window. */
export class SavedStore<Value> extends Store<Value> {
  /** False while the value is only in memory, because the browser's storage is full or disabled. */
  isSaved = true

  constructor(
    private readonly key: string,
    schema: z.ZodType<Value>,
    initial: Value,
  ) {
    super(load(key, schema, initial))
    // Follow changes made in other tabs, which this one would otherwise write over with its older value.
    addEventListener('storage', (event) => event.key === key && super.set(load(key, schema, this.get())))
  }

  override set(value: Value): void {
    try {
      localStorage.setItem(this.key, JSON.stringify(value))
      this.isSaved = true
    } catch {
      this.isSaved = false
    }
    super.set(value)
  }
}
