interface CheckboxesProps<Value> {
  all: readonly Value[]
  chosen: readonly Value[]
  label: (value: Value) => string
  onChange: (chosen: Value[]) => void
  /** The minimum number of boxes that must stay checked. */
  minChosen?: number
}

/** A group of checkboxes. `onChange` receives the chosen values in the order of `all`. */
export function Checkboxes<Value>({ all, chosen, label, onChange, minChosen = 0 }: CheckboxesProps<Value>) {
  return all.map((value, index) => (
    <label key={index} className="row tick">
      <input
        type="checkbox"
        checked={chosen.includes(value)}
        disabled={chosen.length <= minChosen && chosen.includes(value)}
        onChange={({ target }) =>
          onChange(all.filter((each) => (each === value ? target.checked : chosen.includes(each))))
        }
      />
      {label(value)}
    </label>
  ))
}
