import './forecast.css'
import type { Grid, SpaceAxis } from '@contract/grid'
import { type PointerEvent, type ReactNode, useEffect, useRef, useState } from 'react'
import { formatValue } from '../../components/format'
import { type Field, paint, palettes, type Scale } from './colours'

/** Formats the coordinate at `share` (0 to 1) along an axis. The last argument is its hemispheres, such as 'SN'. */
function coordinateAt({ geographic, values }: SpaceAxis, share: number, [negative, positive]: string): string {
  const value = values[Math.min(values.length - 1, Math.floor(share * values.length))]!
  if (!geographic) return formatValue(value)
  const degrees = value > 180 ? value - 360 : value
  return `${Number(Math.abs(degrees).toFixed(1))}°${degrees < 0 ? negative : positive}`
}

export function describeExtent({ height, width }: Grid): string {
  const span = (axis: SpaceAxis, sides: string) =>
    `${axis.geographic ? '' : `${axis.name} `}${coordinateAt(axis, 0, sides)} to ${coordinateAt(axis, 1, sides)}`
  const isWhole = width.geographic && width.periodic
  return [...(height.added ? [] : [span(height, 'SN')]), isWhole ? 'all longitudes' : span(width, 'WE')].join(', ')
}

/** Formats a frame's time. A time that is a plain number, not a date, gets the prefix "time". */
export const describeTime = (time: string) => (Number.isNaN(Number(time)) ? time : `time ${time}`)

interface FieldMapProps {
  name: string
  /** The visible caption, if it differs from `name`. */
  title?: ReactNode
  grid: Grid
  field: Field
  scale: Scale
  units: string
}

/** Draws a 2D field as a heat map with a colour bar. The value under the pointer is shown below that. */
export function FieldMap({ name, title = name, grid, field, scale, units }: FieldMapProps) {
  const { rows, columns, values } = field
  const canvas = useRef<HTMLCanvasElement>(null)
  const [hovered, setHovered] = useState<{ x: number; y: number } | null>(null)
  useEffect(() => canvas.current!.getContext('2d')!.putImageData(paint(field, scale), 0, 0), [field, scale])

  const point = ({ currentTarget, clientX, clientY }: PointerEvent) => {
    const { left, bottom, width, height } = currentTarget.getBoundingClientRect()
    const within = (share: number) => Math.min(0.9999, Math.max(0, share))
    setHovered({ x: within((clientX - left) / width), y: within((bottom - clientY) / height) })
  }
  const show = (value: number) =>
    Number.isNaN(value) ? 'missing' : `${formatValue(value, scale.high - scale.low)} ${units}`.trim()
  const reading = hovered && [
    ...(grid.height.added ? [] : [coordinateAt(grid.height, hovered.y, 'SN')]),
    `${coordinateAt(grid.width, hovered.x, 'WE')}: ${show(values[Math.floor(hovered.y * rows) * columns + Math.floor(hovered.x * columns)]!)}`,
  ]
  const stops = Array.from({ length: 17 }, (_, stop) => palettes[scale.palette](stop / 16))

  return (
    <figure className="field-map stack tighter">
      <figcaption className="small">
        <span className="strong">{title}</span>
        <span className="muted figures reading">{reading?.join(', ')}</span>
      </figcaption>
      <canvas
        ref={canvas}
        width={columns}
        height={rows}
        style={{ aspectRatio: Math.max(0.75, Math.min(12, columns / rows)) }}
        role="img"
        aria-label={`${name}, from ${show(scale.low)} to ${show(scale.high)}`}
        onPointerMove={point}
        onPointerLeave={() => setHovered(null)}
      />
      <div className="row small muted figures" aria-hidden>
        <span className="fixed">{formatValue(scale.low, scale.high - scale.low)}</span>
        <span className="colour-bar grow" style={{ background: `linear-gradient(to right, ${stops.join()})` }} />
        <span className="fixed">{show(scale.high)}</span>
      </div>
    </figure>
  )
}
