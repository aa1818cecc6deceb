// A library with names of every shape that a list may hold.
#include <string>

namespace geo
{
struct Box {
    int side;
    int area() const;
    int area(int scale) const;
    bool operator<(const Box &other) const;
};

int Box::area() const
{
    return side * side;
}

int Box::area(int scale) const
{
    return side * scale;
}

bool Box::operator<(const Box &other) const
{
    return side < other.side;
}

size_t label(const std::string &text, unsigned long width)
{
    return text.size() + width;
}

template <typename T> T twice(T value)
{
    return value + value;
}
template long twice<long>(long);
} // namespace geo

int shape_count = 3;

static __attribute__((noinline)) int shape_hidden(int x)
{
    return x * shape_count;
}

extern "C" int shape_open(int x)
{
    return shape_hidden(x) + 1;
}

extern "C" int shape_close(int x)
{
    return x - 1;
}
