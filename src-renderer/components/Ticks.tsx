interface TicksProps<Value> {
  all: readonly Value[]
  chosen: readonly Value[]
  label: (value: Value) => string
  onChange: (chosen: Value[]) => void
  /** How many have to stay chosen. */
  least?: number
}

/** Boxes to tick. The choice keeps the order of `all`. */
export function Ticks<Value>({ all, chosen, label, onChange, least = 0 }: TicksProps<Value>) {
  return all.map((value, index) => (
    <label key={index} className="row tick">
      <input
        type="checkbox"
        checked={chosen.includes(value)}
        disabled={chosen.length <= least && chosen.includes(value)}
        onChange={({ target }) =>
          onChange(all.filter((each) => (each === value ? target.checked : chosen.includes(each))))
        }
      />
      {label(value)}
    </label>
  ))
}
