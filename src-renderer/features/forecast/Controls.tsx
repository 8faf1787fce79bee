import { type ReactNode, useId } from 'react'

interface SliderProps {
  label: string
  value: number
  /** The number of positions. Values run from 0 to `count - 1`. */
  count: number
  text: string
  onChange: (value: number) => void
  /** An optional button, shown before the slider. */
  children?: ReactNode
}

export function Slider({ label, value, count, text, onChange, children }: SliderProps) {
  const id = useId()
  return (
    <div className="row slider">
      <label htmlFor={id} className="muted fixed">
        {label}
      </label>
      {children}
      <input
        id={id}
        type="range"
        className="grow"
        min={0}
        max={count - 1}
        value={value}
        disabled={count < 2}
        aria-valuetext={text}
        onChange={({ target }) => onChange(target.valueAsNumber)}
      />
      <span className="figures fixed" aria-hidden>
        {text}
      </span>
    </div>
  )
}

/** A drop-down of the grid's channels. Renders nothing if there is only one. */
export function ChannelChoice({
  channels,
  value,
  onChange,
}: {
  channels: { name: string }[]
  value: number
  onChange: (value: number) => void
}) {
  if (channels.length < 2) return null
  return (
    <select
      className="input compact"
      aria-label="Channel"
      value={value}
      onChange={({ target }) => onChange(Number(target.value))}
    >
      {channels.map(({ name }, index) => (
        <option key={index} value={index}>
          {name}
        </option>
      ))}
    </select>
  )
}
