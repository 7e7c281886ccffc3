//! Tables. Cells are positioned by the HTML table model, so that each value is under its header.

use htmd::{
    element_handler::{Context, Element, Handlers},
    node::Node,
};

use crate::{
    converter::{Converter, convert_node, frame_block},
    dom, inline,
};

/// HTML's limit.
const MAX_COLUMN_SPAN: i64 = 1000;
/// A table is written as HTML if repeating its spanning cells would take more than this many times
/// the size of its content, plus [`MAX_GRID_OVERHEAD_BYTES`].
const MAX_GRID_GROWTH: usize = 8;
const MAX_GRID_OVERHEAD_BYTES: usize = 16 * 1024;
/// The size of ` | `.
const SEPARATOR_BYTES: usize = 3;

struct Row {
    is_in_head: bool,
    cells: Vec<Cell>,
}

struct Cell {
    is_header: bool,
    is_row_header: bool,
    row_span: usize,
    column_span: usize,
    content: String,
}

/// For each row and column, the cell that covers it.
type Grid<'a> = Vec<Vec<Option<&'a Cell>>>;

#[inline(never)]
pub fn convert_table(converter: &Converter, handlers: &dyn Handlers, element: &Element) -> String {
    let table = element.node;
    let groups = list_row_groups(converter, table);
    let captions = dom::iterate_children(table).filter(|node| dom::has_tag(node, &["caption"]));
    let caption = String::from_iter(captions.map(|c| convert_node(handlers, &c, element.context)));
    let cells = || groups.iter().flatten().map(list_cells);
    let is_layout = dom::has_token(table, "role", "presentation")
        || cells().all(|row| row.len() <= 1 && !row.iter().any(|cell| dom::has_tag(cell, &["th"])));
    if is_layout || element.context.literal {
        let blocks = cells()
            .flatten()
            .map(|cell| convert_node(handlers, &cell, element.context));
        let blocks = Vec::from_iter([caption].into_iter().chain(blocks));
        let blocks = blocks.iter().map(|block| block.trim_ascii());
        return frame_block(&Vec::from_iter(blocks.filter(|block| !block.is_empty())).join("\n\n"));
    }
    let rows = Vec::from_iter(
        groups
            .iter()
            .flat_map(|group| convert_rows(handlers, group)),
    );
    let markdown = if element.context.is_inline() {
        format_html(&rows, "")
    } else if let Some(grid) = build_grid(&rows) {
        format_grid(&rows, &grid)
    } else {
        // In an HTML block, Markdown is interpreted only between blank lines.
        format_html(&rows, "\n\n")
    };
    frame_block(&format!("{}\n\n{markdown}", caption.trim_ascii()))
}

/// Lists the visible rows of each row group, in the order of display: head, bodies, foot.
fn list_row_groups<'a>(converter: &Converter, table: &Node<'a>) -> Vec<Vec<Node<'a>>> {
    let list_visible = |parent: &Node<'a>, tags: &[&str]| {
        let children = dom::iterate_children(parent);
        Vec::from_iter(children.filter(|c| dom::has_tag(c, tags) && !converter.is_omitted(c)))
    };
    let mut groups = list_visible(table, &["thead", "tbody", "tfoot"]);
    // Only the first `<thead>` and the first `<tfoot>` move.
    if let Some(index) = groups
        .iter()
        .position(|group| dom::has_tag(group, &["thead"]))
    {
        groups[..=index].rotate_right(1);
    }
    if let Some(index) = groups
        .iter()
        .position(|group| dom::has_tag(group, &["tfoot"]))
    {
        groups[index..].rotate_left(1);
    }
    groups
        .iter()
        .map(|group| list_visible(group, &["tr"]))
        .collect()
}

/// A cell in `skip_tags` is listed, so that the cells after it stay in their columns.
fn list_cells<'a>(row: &Node<'a>) -> Vec<Node<'a>> {
    let cells = dom::iterate_children(row).filter(|node| dom::has_tag(node, &["td", "th"]));
    cells.filter(|cell| !dom::is_hidden(cell)).collect()
}

fn convert_rows(handlers: &dyn Handlers, group: &[Node<'_>]) -> Vec<Row> {
    let rows = group.iter().enumerate().map(|(row_index, row)| {
        let remaining_rows = group.len() - row_index;
        let cells = list_cells(row).into_iter().map(|cell| {
            let content = convert_node(handlers, &cell, Context::INLINE);
            let content = inline::apply_style(row, content, Context::INLINE);
            let lines = content.lines().map(str::trim_ascii);
            let lines = Vec::from_iter(lines.filter(|line| !line.trim().is_empty()));
            let column_span = dom::parse_integer(&cell, "colspan").unwrap_or(1);
            Cell {
                is_header: dom::has_tag(&cell, &["th"]),
                is_row_header: dom::has_token(&cell, "scope", "row"),
                row_span: match dom::parse_integer(&cell, "rowspan") {
                    Some(0) => remaining_rows,
                    span => span.unwrap_or(1).clamp(1, remaining_rows as i64) as usize,
                },
                column_span: column_span.clamp(1, MAX_COLUMN_SPAN) as usize,
                content: lines.join("<br>"),
            }
        });
        Row {
            is_in_head: row
                .parent()
                .is_some_and(|group| dom::has_tag(&group, &["thead"])),
            cells: cells.collect(),
        }
    });
    rows.collect()
}

/// Returns `None` if the grid would be far larger than the table's content.
#[inline(never)]
fn build_grid(rows: &[Row]) -> Option<Grid<'_>> {
    let get_size = |cell: &Cell| cell.content.len() + SEPARATOR_BYTES;
    let content_bytes: usize = rows.iter().flat_map(|row| &row.cells).map(get_size).sum();
    let max_bytes = content_bytes * MAX_GRID_GROWTH + MAX_GRID_OVERHEAD_BYTES;
    let mut remaining_bytes = max_bytes;
    let mut grid: Grid<'_> = vec![Vec::new(); rows.len()];
    let mut column_count = 0;
    for (row_index, row) in rows.iter().enumerate() {
        let mut column_index = 0;
        for cell in &row.cells {
            while grid[row_index]
                .get(column_index)
                .is_some_and(Option::is_some)
            {
                column_index += 1;
            }
            // Trailing columns in which no cell starts are not displayed.
            column_count = column_count.max(column_index + 1);
            let columns = column_index..column_index + cell.column_span;
            if columns.end.saturating_mul(rows.len()) > max_bytes {
                return None;
            }
            for slots in &mut grid[row_index..row_index + cell.row_span] {
                let added_bytes = get_size(cell).checked_mul(cell.column_span)?;
                remaining_bytes = remaining_bytes.checked_sub(added_bytes)?;
                slots.resize(slots.len().max(columns.end), None);
                // Where two cells overlap, one slot cannot show both.
                if slots[columns.clone()].iter().any(Option::is_some) {
                    return None;
                }
                slots[columns.clone()].fill(Some(cell));
            }
            column_index = columns.end;
        }
    }
    grid.iter_mut()
        .for_each(|slots| slots.resize(column_count, None));
    Some(grid)
}

/// Counts the leading rows that label the columns.
fn count_header_rows(rows: &[Row]) -> usize {
    if rows.first().is_some_and(|row| row.is_in_head) {
        return rows.iter().take_while(|row| row.is_in_head).count();
    }
    let is_header_row = |row: &Row| {
        let mut cells = row.cells.iter().enumerate();
        // The top left corner may be an empty `<td>`.
        row.cells.iter().any(|cell| cell.is_header)
            && cells.all(|(index, cell)| {
                cell.is_header && !cell.is_row_header || index == 0 && cell.content.is_empty()
            })
    };
    let mut count = usize::from(rows.first().is_some_and(is_header_row));
    // A further header row subdivides a spanning cell. Otherwise it is the heading of a section.
    while count > 0
        && rows.get(count).is_some_and(is_header_row)
        && rows[count - 1]
            .cells
            .iter()
            .any(|cell| cell.column_span > 1 || cell.row_span > 1)
    {
        count += 1;
    }
    count
}

/// Markdown has exactly one header row, so several are joined, and none becomes an empty one.
#[inline(never)]
fn format_grid(rows: &[Row], grid: &Grid<'_>) -> String {
    let (header_rows, body_rows) = grid.split_at(count_header_rows(rows));
    let column_count = grid.first().map_or(0, Vec::len);
    let headers = (0..column_count).map(|column_index| {
        let mut cells = Vec::from_iter(header_rows.iter().filter_map(|slots| slots[column_index]));
        cells.dedup_by(|left, right| std::ptr::eq(*left, *right));
        let labels = cells.iter().map(|cell| cell.content.as_str());
        Vec::from_iter(labels.filter(|label| !label.is_empty())).join(" / ")
    });
    let mut markdown = String::new();
    push_row(&mut markdown, headers);
    push_row(&mut markdown, vec!["---"; column_count]);
    for slots in body_rows {
        let contents = slots
            .iter()
            .map(|slot| slot.map_or("", |cell| &cell.content));
        push_row(&mut markdown, contents);
    }
    markdown
}

fn push_row(markdown: &mut String, contents: impl IntoIterator<Item = impl AsRef<str>>) {
    for content in contents {
        markdown.extend(["| ", &content.as_ref().replace('|', "\\|"), " "]);
    }
    markdown.push_str("|\n");
}

/// Writes the table as HTML, with `padding` around the Markdown content of each cell.
#[inline(never)]
fn format_html(rows: &[Row], padding: &str) -> String {
    let mut html = String::from("<table>");
    for row in rows {
        html.push_str("<tr>");
        for cell in &row.cells {
            let tag = if cell.is_header { "th" } else { "td" };
            html.extend(["<", tag]);
            for (name, span) in [("rowspan", cell.row_span), ("colspan", cell.column_span)] {
                html.extend((span > 1).then(|| format!(" {name}=\"{span}\"")));
            }
            html.extend([">", padding, &cell.content, padding, "</", tag, ">"]);
        }
        html.push_str("</tr>");
    }
    html + "</table>"
}
