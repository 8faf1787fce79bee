import { useSyncExternalStore } from 'react'

/** A value that outlives any one screen. */
export class Store<Value> {
  private readonly listeners = new Set<() => void>()

  constructor(private value: Value) {}

  readonly get = (): Value => this.value

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener)
    return () => this.listeners.delete(listener)
  }

  set(value: Value): void {
    this.value = value
    for (const listener of this.listeners) listener()
  }
}

export function useStore<Value>(store: Store<Value>): Value {
  return useSyncExternalStore(store.subscribe, store.get)
}

/** One thing for each key, such as a chat for each run, made when it is first asked for. */
export function keyed<Thing>(make: (key: string) => Thing): (key: string) => Thing {
  const things = new Map<string, Thing>()
  return (key) => {
    if (!things.has(key)) things.set(key, make(key))
    return things.get(key)!
  }
}
