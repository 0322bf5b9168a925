package mysql

import (
	"bytes"
	"encoding/binary"
	"math"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A field is the server's description of a result column.
type field struct {
	name string
	// schema and originalTable identify the table that the column comes from, if any.
	schema, originalTable string
	collationID           uint16
	length                uint32
	columnType            byte
	flags                 uint16
	scale                 byte
	// isJSONText marks MariaDB's JSON, whose type is a text type.
	isJSONText bool
	// hasPluginType marks a MariaDB type, such as UUID or INET6, that is sent as text but does not compare as text.
	hasPluginType, isUUID bool
}

// parseField parses a column definition packet.
func parseField(payload []byte, hasExtendedMetadata bool) (f field, ok bool) {
	var names [6][]byte // catalog, schema, table, original table, name, original name
	for i := range names {
		names[i], payload = cutString(payload)
	}
	f.schema, f.originalTable, f.name = string(names[1]), string(names[3]), string(names[4])
	if hasExtendedMetadata {
		const jsonFormatAttribute, typeNameKey, uuidTypeAttribute = "\x01\x04json", "\x00", "\x00\x04uuid"
		var attributes []byte
		attributes, payload = cutString(payload)
		f.isJSONText = bytes.HasSuffix(attributes, []byte(jsonFormatAttribute))
		f.hasPluginType = bytes.HasPrefix(attributes, []byte(typeNameKey))
		f.isUUID = bytes.HasPrefix(attributes, []byte(uuidTypeAttribute))
	}
	fixed, _ := cutString(payload)
	if len(fixed) < 10 {
		return field{}, false
	}
	f.collationID, f.length = binary.LittleEndian.Uint16(fixed), binary.LittleEndian.Uint32(fixed[2:])
	f.columnType, f.flags, f.scale = fixed[6], binary.LittleEndian.Uint16(fixed[7:]), fixed[9]
	return f, true
}

// readFields reads count column definitions and their terminator.
func (c *connection) readFields(count int) (fields []field, err error) {
	for {
		payload, err := c.readPayload()
		if err != nil {
			return nil, err
		}
		if isEOF(payload) && len(fields) == count {
			return fields, nil
		}
		f, ok := parseField(payload, c.hasExtendedMetadata)
		if !ok || len(fields) == count {
			return nil, c.markFailed(record.ErrMalformedRow)
		}
		fields = append(fields, f)
	}
}

// A statement is prepared on one connection, and is executed at most once.
type statement struct {
	id         uint32
	paramCount int
	// fields are the server's prediction until the statement runs, and then the actual ones.
	fields []field
}

func (c *connection) queuePrepare(sql string) { c.queueSQL(proto.COM_STMT_PREPARE, sql) }

// readPrepared reads the reply to queuePrepare.
func (c *connection) readPrepared() (*statement, error) {
	first, err := c.beginReply()
	if err != nil {
		return nil, err
	}
	if len(first) < 9 || first[0] != proto.OK_HEADER {
		return nil, c.markFailed(record.ErrMalformedRow)
	}
	prepared := &statement{
		id:         binary.LittleEndian.Uint32(first[1:]),
		paramCount: int(binary.LittleEndian.Uint16(first[7:])),
	}
	columnCount := int(binary.LittleEndian.Uint16(first[5:]))
	if prepared.paramCount > 0 {
		_, err = c.readFields(prepared.paramCount)
	}
	if columnCount > 0 && err == nil {
		prepared.fields, err = c.readFields(columnCount)
	}
	if err != nil {
		return nil, err
	}
	c.endReply()
	return prepared, nil
}

func (c *connection) queueClose(prepared *statement) {
	c.queueCommand(binary.LittleEndian.AppendUint32([]byte{proto.COM_STMT_CLOSE}, prepared.id))
}

// queueExecute executes and closes a statement. The params come from convertParams.
func (c *connection) queueExecute(prepared *statement, params []driver.Param) {
	command := binary.LittleEndian.AppendUint32([]byte{proto.COM_STMT_EXECUTE}, prepared.id)
	command = append(command, proto.CURSOR_TYPE_NO_CURSOR, 1, 0, 0, 0) // one iteration
	if len(params) > 0 {
		nullBitmap := make([]byte, (len(params)+7)/8)
		var types, values []byte
		for i, param := range params {
			var paramType byte
			paramType, values = appendParam(values, param)
			types = append(types, paramType, 0)
			if paramType == proto.MYSQL_TYPE_NULL {
				nullBitmap[i/8] |= 1 << (i % 8)
			}
		}
		command = append(append(command, nullBitmap...), 1) // the types follow
		command = append(append(command, types...), values...)
	}
	c.queueCommand(command)
	c.queueClose(prepared)
}

// A dateTimeParam is a DATETIME in the binary protocol, without its length.
type dateTimeParam []byte

func appendParam(dst []byte, param driver.Param) (paramType byte, _ []byte) {
	switch value := param.(type) {
	case int64:
		return proto.MYSQL_TYPE_LONGLONG, binary.LittleEndian.AppendUint64(dst, uint64(value))
	case float64:
		return proto.MYSQL_TYPE_DOUBLE, binary.LittleEndian.AppendUint64(dst, math.Float64bits(value))
	case bool:
		if value {
			return proto.MYSQL_TYPE_TINY, append(dst, 1)
		}
		return proto.MYSQL_TYPE_TINY, append(dst, 0)
	case string:
		return proto.MYSQL_TYPE_VAR_STRING, appendString(dst, []byte(value))
	case []byte:
		if value != nil {
			return proto.MYSQL_TYPE_BLOB, appendString(dst, value)
		}
	case dateTimeParam:
		return proto.MYSQL_TYPE_DATETIME, appendString(dst, value)
	}
	return proto.MYSQL_TYPE_NULL, dst
}

func appendString(dst, text []byte) []byte {
	return append(proto.AppendLengthEncodedInteger(dst, uint64(len(text))), text...)
}

// readResultFields reads the reply to queueExecute up to its first row, and updates prepared.fields.
func (c *connection) readResultFields(prepared *statement) error {
	first, err := c.beginReply()
	if err != nil {
		return err
	}
	// An OK packet, or a request for a local file, has no valid column count either.
	if columnCount, rest := cutLength(first); rest == nil || columnCount != uint64(len(prepared.fields)) {
		return c.markFailed(errColumnsChanged)
	}
	prepared.fields, err = c.readFields(len(prepared.fields))
	return err
}

// decodeRows reads the remainder of a result, and returns its warning count.
func (c *connection) decodeRows(d *decoder, builder *record.Builder) (warningCount int, err error) {
	for {
		payload, err := c.readPayload()
		switch {
		case err != nil:
		case isEOF(payload):
			c.endReply()
			return int(binary.LittleEndian.Uint16(payload[1:])), nil
		case len(payload) < maxPacketSize:
			err = d.decodeRow(payload, builder)
		default:
			err = d.decodeLargeRow(&largeRow{connection: c, unread: payload, hasMore: true}, builder)
		}
		if err != nil {
			return 0, err
		}
	}
}

// discardRows reads the remainder of a result without decoding it.
func (c *connection) discardRows() error {
	for {
		payload, err := c.readPayload()
		if err != nil {
			return err
		}
		if isEOF(payload) {
			c.endReply()
			return nil
		}
		for len(payload) == maxPacketSize {
			payload, err = c.packets.readPacket()
			if err != nil {
				return c.markFailed(err)
			}
		}
	}
}
